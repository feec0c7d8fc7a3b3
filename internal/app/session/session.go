// Package session runs the pipelines of run, attach and agent: from a source,
// through the analyzer, to the files and the server.
package session

import (
	"cmp"
	"errors"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/app/control"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// Output is where a session's results go.
type Output interface {
	// Write is like outdir.Dir.Put, and does not wait. Any goroutine may call it.
	Write(name string, data []byte)
	// WriteDraft is like outdir.Dir.PutDraft. Only the first call waits for the folder.
	WriteDraft(data []byte)
	// Fault returns the reason why the files are out of date, or nil.
	Fault() error
	// Folder returns the absolute path of the files' folder.
	Folder() string
}

// Result is what the user is told at the end.
type Result struct {
	Summary string
	// Profile is the file to look at first, if any.
	Profile string
}

// Description is what the user is told at the start.
type Description struct {
	// Source says which source is used and, if that is not the preferred one, why.
	Source string
	// URL is that of the server, if there is one.
	URL string
	// Socket is the name of the socket for the program's requests. It is empty if there is none.
	Socket string
	// Limits says what the source cannot do on this machine.
	Limits []source.Obstacle
}

// Tracer profiles one command. Its methods are called in this order.
type Tracer interface {
	Describe() Description
	// Environment returns the command's environment, given the user's.
	Environment(user []string) []string
	// Follow starts tracing a process that is about to exec a program.
	Follow(pid int, program string, out Output) error
	// Finish writes the final profiles and returns the summary. exit may be nil.
	Finish(exit *recording.Exit) (Result, error)
	Close()
}

// Session is a Tracer that runs in this process. It has one pipeline for the whole process tree.
type Session struct {
	engine
	tree     *tree
	attached bool
	control  *control.Server // may be nil
}

// Open prepares a session.
func Open(options Options) (*Session, error) {
	s := &Session{}
	if err := s.open(options); err != nil {
		return nil, err
	}
	if options.TakesRequests {
		// A program that finds no socket runs as if it were not traced, and the profile lacks only its ranges.
		s.control, _ = control.Listen(options.User)
	}
	return s, nil
}

// Describe implements Tracer.
func (s *Session) Describe() Description {
	d := s.engine.Describe()
	d.Socket = s.control.Name()
	return d
}

// Environment implements Tracer.
func (s *Session) Environment(user []string) []string { return s.source.Environment(user) }

// Follow implements Tracer.
func (s *Session) Follow(pid int, program string, out Output) error {
	if err := s.source.Follow(pid, program); err != nil {
		return err
	}
	s.begin(out)
	return nil
}

// Attach takes the place of Follow for a running process. The source must be EBPF.
func (s *Session) Attach(pid int, out Output) error {
	// Start reading first. Otherwise one busy process could fill the ring buffer before the last one is hooked.
	s.begin(out)
	s.attached = true
	return s.source.(source.Attacher).Attach(pid)
}

func (s *Session) begin(out Output) {
	s.out, s.tree = out, newTree(s.newPipeline(), out, &s.lost)
	// This way a recording exists, however soon vramprof is killed.
	_ = s.tree.record(s.tree.peek())
	s.start(s.tree)
	s.control.Start(s.answer)
}

// Finish implements Tracer.
func (s *Session) Finish(exit *recording.Exit) (Result, error) {
	// The processes run on after a detach, so none has been walked at its exit.
	if s.attached && s.holders {
		s.walkAll(lastWalk)
	}
	s.tree.isEnding.Store(true)
	s.control.Close()
	s.halt()
	// Only NVML shows how much of the memory from before the attach is still allocated.
	var usage gpu.Usage
	if s.err == nil && s.tree.Status().Attached {
		s.err = s.source.Poll(s.tree)
		s.tree.BeginReading()
		usage = s.gpus.read(s.tree.DevicesToRead())
	}
	if err := errors.Join(s.err, s.source.Finish(s.tree)); err != nil {
		s.tree.Warn(source.AnyProcess, warnings.MissedCalls.New("capturing failed: %v", err))
	}
	if usage != nil {
		s.tree.EndReading(usage)
	}
	final := s.tree.finish()
	final.exit = exit
	last, recorded, recordErr := s.tree.conclude(final)
	s.tree = nil // the report needs about as much memory as the pipeline has
	result, err := writeFinal(s.out, last, recorded)
	return result, cmp.Or(recordErr, err)
}

// Close implements Tracer.
func (s *Session) Close() {
	s.control.Close()
	s.halt()
	s.source.Close()
}
