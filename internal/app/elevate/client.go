package elevate

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/app/session"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

type client struct {
	*channel
	description session.Description
	replies     chan reply
	output      chan session.Output
}

// Open starts a tracer through sudo, which may ask for a password.
func Open(options session.Options) (session.Tracer, error) {
	// sudo drops the library path that may be needed to find NVML, and root should not load anything from that
	// path. So the user's process lists the GPUs.
	options.GPUs = gpu.Query()
	conn, err := start()
	if err != nil {
		return nil, err
	}
	c := &client{channel: newChannel(conn), replies: make(chan reply, 1), output: make(chan session.Output, 1)}
	go c.receive(options.Hurried)
	opened, err := c.ask(request{Open: &options})
	if err != nil {
		c.Close()
		return nil, err
	}
	c.description = opened.Description
	c.description.Source += ", through sudo"
	return c, nil
}

func start() (net.Conn, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Only we and root can enter this folder. It is gone before the command starts.
	dir, err := os.MkdirTemp("/tmp", "vramprof-")
	if err != nil {
		return nil, fmt.Errorf("--sudo needs a temporary folder: %w", err)
	}
	defer os.RemoveAll(dir)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	if err != nil {
		return nil, err
	}
	defer listener.Close()

	sudo := exec.Command("sudo", self, Subcommand, listener.Addr().String())
	sudo.Stderr = os.Stderr
	if err := sudo.Run(); errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("--sudo needs sudo, which is not on PATH")
	} else if err != nil {
		return nil, fmt.Errorf("sudo did not start the tracer (%w); check that you may run %s as root", err, self)
	}
	// The tracer connects before sudo returns.
	_ = listener.SetDeadline(time.Now().Add(10 * time.Second))
	conn, err := listener.Accept()
	if err != nil {
		return nil, fmt.Errorf("the tracer that sudo started did not answer: %w", err)
	}
	return conn, nil
}

func (c *client) receive(hurried func() bool) {
	defer close(c.replies)
	var out session.Output
	var told fault
	for {
		var r reply
		if c.in.Decode(&r) != nil {
			return
		}
		if r.Name == "" && r.Draft == nil {
			c.replies <- r
			continue
		}
		if out == nil {
			out = <-c.output
		}
		// A piece of the recording arrives every second, so the tracer learns of a change soon.
		if now := (fault{textOf(out.Fault())}); now != told {
			told = now
			_ = c.send(request{Fault: &now}) // the next Decode fails too
		}
		if hurried != nil && hurried() {
			hurried = nil
			_ = c.send(request{Hurry: true})
		}
		if r.Draft != nil {
			out.WriteDraft(r.Draft)
		} else {
			out.Write(r.Name, r.Data)
		}
	}
}

func (c *client) ask(r request) (reply, error) {
	if c.send(r) == nil {
		if answer, ok := <-c.replies; ok {
			return answer, errorFrom(answer.Error)
		}
	}
	return reply{}, errors.New("the tracer that sudo started has ended unexpectedly")
}

func (c *client) Describe() session.Description { return c.description }

func (c *client) Environment(user []string) []string { return user }

func (c *client) Follow(pid int, program string, out session.Output) error {
	c.output <- out
	_, err := c.ask(request{Follow: &follow{pid, program, out.Folder()}})
	return err
}

func (c *client) Finish(exit *recording.Exit) (session.Result, error) {
	answer, err := c.ask(request{Finish: &finish{exit}})
	return answer.Result, err
}

// Close waits for the tracer to remove its probes.
func (c *client) Close() {
	_ = c.Conn.(*net.UnixConn).CloseWrite()
	for range c.replies {
		continue
	}
	c.Conn.Close()
}
