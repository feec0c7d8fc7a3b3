package shim

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/descriptors"
)

// openFDSocket sends the channel's descriptor to shims that cannot open it through /proc. If there is no
// socket, those processes are not traced, and a warning says so.
func (t *tracer) openFDSocket() io.Closer {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + t.token})
	if err != nil {
		return io.NopCloser(nil)
	}
	t.serving.Go(func() {
		for {
			conn, err := listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				// No descriptor is free at the moment. The shim stays in the socket's queue.
				time.Sleep(pollInterval)
				continue
			}
			if t.isAllowed(conn) {
				_, _, _ = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(t.file.Fd())), nil)
			}
			conn.Close()
		}
	})
	return listener
}

// isAllowed accepts only vramprof's user and the command's user, because whoever has the channel can control
// the other shims.
func (t *tracer) isAllowed(conn *net.UnixConn) bool {
	peer, err := descriptors.Peer(conn)
	return err == nil && (int(peer.Uid) == os.Geteuid() || int(peer.Uid) == t.user)
}
