package shim

import (
	"errors"
	"io"
	"net"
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
			// Whoever has the channel can control the other shims.
			if _, isAllowed := descriptors.Peer(conn, t.user); isAllowed {
				_, _, _ = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(t.file.Fd())), nil)
			}
			conn.Close()
		}
	})
	return listener
}
