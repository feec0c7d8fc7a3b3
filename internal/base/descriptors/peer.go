package descriptors

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Peer returns the process at the other end of a socket, and whether it belongs to one user or to vramprof's own.
func Peer(conn *net.UnixConn, user int) (pid int, isAllowed bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	var peer *unix.Ucred
	_ = raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if peer == nil || err != nil {
		return 0, false
	}
	return int(peer.Pid), int(peer.Uid) == os.Geteuid() || int(peer.Uid) == user
}
