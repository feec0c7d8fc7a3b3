package descriptors

import (
	"cmp"
	"net"

	"golang.org/x/sys/unix"
)

// Peer returns the process and the user at the other end of a socket.
func Peer(conn *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, cmp.Or(closed, err)
}
