package elevate

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/vramprof/vramprof/internal/app/session"
)

// Serve is the side that runs as root. Given a socket's path it connects, and
// starts a copy of itself outside sudo's session. That copy has no argument,
// and finds the connection on its standard input.
func Serve(args []string) error {
	if len(args) == 1 {
		return detach(args[0])
	}
	conn, err := net.FileConn(os.Stdin)
	if err != nil {
		return errors.New("this command is only for use by `vramprof run --sudo`")
	}
	serve(newChannel(conn))
	return nil
}

func detach(socket string) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return err
	}
	defer file.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	tracer := exec.Command(self, Subcommand)
	tracer.Stdin, tracer.Dir = file, "/"
	tracer.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return tracer.Start()
}

// serve returns when the user's process closes the connection, for any reason.
func serve(c *channel) {
	var first request
	if c.in.Decode(&first) != nil || first.Open == nil {
		return
	}
	var hurried atomic.Bool
	first.Open.Hurried = hurried.Load
	tracer, err := session.Open(*first.Open)
	if err != nil {
		_ = c.send(reply{Error: err.Error()})
		return
	}
	defer tracer.Close()
	out := &output{channel: c}
	for err = c.send(reply{Description: tracer.Describe()}); err == nil; {
		var r request
		switch err = c.in.Decode(&r); {
		case err != nil:
		case r.Fault != nil:
			out.fault.Store(r.Fault)
		case r.Hurry:
			hurried.Store(true)
		case r.Follow != nil:
			out.folder = r.Follow.Folder
			err = c.send(reply{Error: textOf(tracer.Follow(r.Follow.PID, r.Follow.Program, out))})
		case r.Finish != nil:
			result, failure := tracer.Finish(r.Finish.Exit)
			err = c.send(reply{Result: result, Error: textOf(failure)})
		}
	}
}

// output sends the files to the user's process, which always reads them without delay.
type output struct {
	*channel
	folder string
	fault  atomic.Pointer[fault]
}

// If a send fails, serve notices that the connection has closed.
func (o *output) Write(name string, data []byte) { _ = o.send(reply{Name: name, Data: data}) }
func (o *output) WriteDraft(data []byte)         { _ = o.send(reply{Draft: data}) }

func (o *output) Folder() string { return o.folder }

func (o *output) Fault() error {
	if f := o.fault.Load(); f != nil {
		return errorFrom(f.Cause)
	}
	return nil
}
