// Package elevate runs the tracer as root through sudo, while the command and
// the output stay with the user.
//
// The tracer detaches from sudo before the command starts, so that sudo is never between the command and its
// terminal. The tracer writes no file. It sends the profiles back to the user's process, so this also works in
// a home folder that root cannot write to.
package elevate

import (
	"encoding/gob"
	"errors"
	"net"
	"sync"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/app/session"
)

// Subcommand is the hidden subcommand that calls Serve.
const Subcommand = "elevated-tracer"

// request goes to the tracer. One field is set, and each but Fault and Hurry gets one reply.
type request struct {
	Open   *session.Options
	Follow *follow
	Finish *finish
	Fault  *fault
	Hurry  bool // the user has asked vramprof to end
}

type finish struct{ Exit *recording.Exit }

type follow struct {
	PID     int
	Program string
	Folder  string
}

// fault tells the tracer why the output folder cannot be written, for /healthz. It is empty after a recovery.
type fault struct{ Cause string }

// reply answers a request or, with a Name or a Draft, brings a file at any time.
type reply struct {
	Error       string
	Description session.Description // in the answer to Open
	Result      session.Result      // in the answer to Finish
	Name        string
	Data, Draft []byte
}

// textOf and errorFrom carry an error, which gob cannot encode. An empty text stands for nil.
func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func errorFrom(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

type channel struct {
	net.Conn
	mu  sync.Mutex
	out *gob.Encoder
	in  *gob.Decoder
}

func newChannel(conn net.Conn) *channel {
	return &channel{Conn: conn, out: gob.NewEncoder(conn), in: gob.NewDecoder(conn)}
}

func (c *channel) send(message any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Encode(message)
}
