package elevate

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/vramprof/vramprof/internal/session"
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
		return errors.New("this command is for `vramprof run --sudo` alone")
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

// serve ends when the user's side hangs up, for whatever reason.
func serve(c *channel) {
	var first request
	if c.in.Decode(&first) != nil || first.Open == nil {
		return
	}
	tracer, err := session.Open(*first.Open)
	if err != nil {
		_ = c.send(answer("", err))
		return
	}
	defer tracer.Close()
	write := func(name string, data []byte) error { return c.send(reply{Name: name, Data: data}) }
	for next := (reply{Text: tracer.Describe(), Limits: tracer.Limits()}); c.send(next) == nil; {
		var r request
		switch err := c.in.Decode(&r); {
		case err != nil:
			return
		case r.Follow != nil:
			next = answer("", tracer.Follow(r.Follow.PID, r.Follow.Program, session.Output{Dir: r.Follow.Dir, Write: write}))
		case r.Finish != nil:
			next = answer(tracer.Finish(r.Finish.Exit))
		default:
			return
		}
	}
}
