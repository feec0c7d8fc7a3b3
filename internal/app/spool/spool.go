package spool

import (
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/app/outdir"
)

// stallTime is how long one file operation may take before the folder counts as stalled.
const stallTime = 5 * time.Second

// Options say which folder to claim, and how long to wait for it.
type Options struct {
	// Path, Force and Owner are as for outdir.Claim.
	Path  string
	Force bool
	Owner *outdir.Owner
	// InProcess writes from this process, because another one might use up threads that the command needs.
	InProcess bool
	// GiveUp reports whether to stop waiting for a stalled folder. A slow folder is always waited for.
	GiveUp func() bool
	// Say tells the user why we are waiting.
	Say func(format string, args ...any)
}

// Spool is a claimed folder. Its memory use does not grow during a stall, apart from the recording, because it
// keeps only the latest version of each other file.
type Spool struct {
	Options
	link     *link
	hasDraft atomic.Bool

	mu        sync.Mutex
	unsent    []request
	requested int // the number of requests, sent or not
	closing   bool
	last      progress
	heardAt   time.Time // when the writer last reported progress, or was last idle
	ended     bool      // the writer has exited
	gaveUp    bool
	// These signal that a request has been queued, and that the writer has reported progress.
	queued, heard chan struct{}
	sent          chan struct{} // is closed once nothing more will be sent
}

// Claim starts a writer, which calls outdir.Claim.
func Claim(o Options) (*Spool, error) { return claimThrough(start(o.InProcess), o) }

func newSpool(l *link, o Options) *Spool {
	s := &Spool{Options: o, link: l, queued: make(chan struct{}, 1), heard: make(chan struct{}, 1)}
	s.sent = make(chan struct{})
	go s.send()
	go s.receive()
	return s
}

func claimThrough(l *link, o Options) (*Spool, error) {
	s := newSpool(l, o)
	s.enqueue(request{Claim: &o})
	if err := s.wait(false); err != nil {
		s.disconnect()
		return nil, err
	}
	return s, nil
}

func notify(token chan struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}

func (s *Spool) enqueue(r request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last.Done >= s.requested {
		s.heardAt = time.Now()
	}
	// Requests pile up here only if the writer itself is stopped.
	before := len(s.unsent)
	s.unsent = slices.DeleteFunc(s.unsent, r.replaces)
	s.unsent = append(s.unsent, r)
	s.requested += len(s.unsent) - before
	notify(s.queued)
}

func (s *Spool) send() {
	defer close(s.sent)
	out := gob.NewEncoder(s.link)
	for range s.queued {
		s.mu.Lock()
		requests, closing := s.unsent, s.closing
		s.unsent = nil
		s.mu.Unlock()
		for _, r := range requests {
			_ = out.Encode(r) // receive notices that the writer has ended
		}
		if closing {
			return
		}
	}
}

func (s *Spool) receive() {
	for ended := false; !ended; {
		var p progress
		ended = s.link.in.Decode(&p) != nil
		s.mu.Lock()
		if s.ended = ended; !ended {
			s.last, s.heardAt = p, time.Now()
		}
		s.mu.Unlock()
		notify(s.heard)
	}
}

// Write is like outdir.Dir.Put. The caller must not change the data afterwards.
func (s *Spool) Write(name string, data []byte) { s.enqueue(request{Name: name, Data: data}) }

// WriteDraft is like outdir.Dir.PutDraft. The first call, which comes before the
// command starts, waits as Begin does. So a recording exists, however soon vramprof is killed.
func (s *Spool) WriteDraft(data []byte) {
	if s.enqueue(request{Data: data, IsDraft: true}); !s.hasDraft.Swap(true) {
		s.waitForWriter()
	}
}

// Begin is like outdir.Dir.Begin. It waits until that is done or the folder has stalled.
func (s *Spool) Begin() {
	s.enqueue(request{Begin: true})
	s.waitForWriter()
}

// waitForWriter waits for the requests so far, and reports whether the folder has stalled instead.
func (s *Spool) waitForWriter() (stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for wanted := s.requested; s.last.Done < min(wanted, s.requested) && !s.ended; {
		left := stallTime - time.Since(s.heardAt)
		if left <= 0 {
			return true
		}
		s.mu.Unlock()
		select {
		case <-s.heard:
		case <-time.After(left):
		}
		s.mu.Lock()
	}
	return false
}

// stalledFor returns how long the folder has been stalled, or 0. The caller must hold the lock.
func (s *Spool) stalledFor() time.Duration {
	if silent := time.Since(s.heardAt); s.last.Done < s.requested && silent >= stallTime {
		return max(silent.Round(time.Second), time.Second)
	}
	return 0
}

// Fault returns why the files are out of date, or nil. It includes no path, because any HTTP client can see it.
func (s *Spool) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch stalledFor := s.stalledFor(); {
	case s.ended:
		return errors.New("the process that writes the output folder has ended")
	case stalledFor > 0:
		return fmt.Errorf("the output folder has not responded for %v", stalledFor)
	case s.last.Cause != "":
		return errors.New(s.last.Cause)
	default:
		return nil
	}
}

// Flush comes after the last Write. It returns nil once the folder holds everything.
func (s *Spool) Flush() error {
	s.enqueue(request{Last: true})
	return s.wait(true)
}

// askInterval is how often GiveUp is asked during a stall.
const askInterval = 50 * time.Millisecond

func (s *Spool) wait(hasResults bool) error {
	for told := false; s.waitForWriter(); time.Sleep(askInterval) {
		if s.GiveUp() {
			return s.giveUp(hasResults)
		}
		if !told {
			told = true
			s.Say("waiting for %s, whose file system has not responded for %v; Ctrl-C or SIGTERM gives up", s.Path, stallTime)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.last.Done < s.requested:
		return fmt.Errorf("cannot write to %s: the process that writes it has ended unexpectedly", s.Path)
	case s.last.Error != "":
		return errors.New(s.last.Error)
	default:
		return nil
	}
}

func (s *Spool) giveUp(hasResults bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gaveUp = true
	err := fmt.Errorf("gave up on %s, whose file system has not responded for %v", s.Path, s.stalledFor())
	if hasResults && s.link.pid != 0 {
		err = fmt.Errorf("%w; process %d keeps running, and writes the results if it responds again", err, s.link.pid)
	}
	return err
}

// Close is like outdir.Dir.Close. It does not wait for a folder that has stalled.
func (s *Spool) Close() {
	if !s.gaveUp {
		s.enqueue(request{Close: true})
		s.waitForWriter()
	}
	s.disconnect()
}

// disconnect sends the remaining requests to the writer, and then closes the connection.
func (s *Spool) disconnect() {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	notify(s.queued)
	select {
	case <-s.sent:
	case <-time.After(stallTime):
	}
	s.link.Close()
}
