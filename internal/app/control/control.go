// Package control is the socket through which a traced program talks to vramprof. The Python package is its only
// client. Each connection carries one request and one reply, in JSON. So a client needs no lock, and no state that
// a fork, a signal or an exception could damage.
package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/vramprof/vramprof/internal/base/descriptors"
)

// Variable is the environment variable that has the name of the socket, in Linux's abstract namespace.
// It is empty if there is no socket, so that it never names that of an outer vramprof.
const Variable = "VRAMPROF_SOCKET"

// The requests, each with the fields that it uses. The Python package of any release must keep working with them.
const (
	Hello      = "hello"
	OpenRange  = "open_range"  // Name, Key, Thread, ThreadPointer, Exact
	CloseRange = "close_range" // Key
	Report     = "report"      // The reply has Text and HTML.
	ParseSize  = "parse_size"  // Name. The reply has Bytes.

	// A watch follows the memory that one test allocates.
	Watch     = "watch"
	Pause     = "pause"
	Resume    = "resume"
	Remaining = "remaining" // The reply has Bytes.
	Judge     = "judge"     // Own, Shared, PeakOnly. The reply has Bytes (the peak), Text (the leak), Excused, Doubt and Warnings.
)

// Request is what a program asks for.
type Request struct {
	Op string `json:"op"`
	// PID is that of the client. The server replaces it with the PID in its own namespace.
	PID    uint32 `json:"pid"`
	Thread uint32 `json:"thread"`
	// ThreadPointer is the result of pthread_self, by which the shim knows a thread.
	ThreadPointer uint64 `json:"thread_pointer"`
	Name          string `json:"name"`
	Key           uint64 `json:"key"`
	Exact         bool   `json:"exact"`
	// Own and Shared are those of findings.Suite.
	Own    []string `json:"own"`
	Shared []string `json:"shared"`
	// PeakOnly says that a leak would not matter.
	PeakOnly bool `json:"peak_only"`
}

// Reply is the answer to a request.
type Reply struct {
	Error    string    `json:"error,omitempty"`
	Bytes    int64     `json:"bytes,omitempty"`
	Text     string    `json:"text,omitempty"`
	HTML     string    `json:"html,omitempty"`
	Excused  []Excused `json:"excused,omitempty"`
	Doubt    string    `json:"doubt,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Excused is memory that a test has left, and for which it is not blamed.
type Excused struct {
	Reason string `json:"reason"`
	Bytes  int64  `json:"bytes"`
}

// Handler answers a request. Its context ends when the server is closed.
type Handler func(context.Context, Request) (Reply, error)

const (
	maxRequestBytes = 1 << 20
	// maxClients is how many are served at once. The others wait in the socket's queue.
	maxClients = 256
	// patience is how long a client may take to send its request, or to read the reply.
	patience = 30 * time.Second
	// acceptPause is the pause after a failed accept, as when no descriptor is free.
	acceptPause = 20 * time.Millisecond
)

// Server listens on the socket. A nil one does nothing.
type Server struct {
	listener *net.UnixListener
	user     int
	ctx      context.Context
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

// Listen opens a socket for the processes of one user, and for those of vramprof's own.
func Listen(user int) (*Server, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@vramprof-" + rand.Text()})
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, user: user}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Name returns the value for Variable, or "".
func (s *Server) Name() string {
	if s == nil {
		return ""
	}
	return s.listener.Addr().String()[1:]
}

// Start serves requests until Close.
func (s *Server) Start(handle Handler) {
	if s == nil {
		return
	}
	turns := make(chan struct{}, descriptors.Share(maxClients))
	s.serving.Go(func() {
		for {
			conn, err := s.listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(acceptPause)
				continue
			}
			turns <- struct{}{}
			s.serving.Go(func() {
				s.serve(conn, handle)
				<-turns
			})
		}
	})
}

func (s *Server) serve(conn *net.UnixConn, handle Handler) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	pid, isAllowed := descriptors.Peer(conn, s.user)
	if !isAllowed {
		return
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	var request Request
	var reply Reply
	err := json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&request)
	if err == nil {
		// gVisor can name the server itself as the peer.
		if pid != os.Getpid() {
			request.PID = uint32(pid)
		}
		reply, err = handle(s.ctx, request)
	}
	if errors.Is(err, context.Canceled) {
		return
	} else if err != nil {
		reply = Reply{Error: err.Error()}
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	_ = json.NewEncoder(conn).Encode(reply) // a client that has left needs no reply
}

// Close ends all requests. It may be called again.
func (s *Server) Close() {
	if s != nil {
		s.stop()
		s.listener.Close()
		s.serving.Wait()
	}
}
