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

// stallTime is how long a folder may take over one step before it counts as stalled.
const stallTime = 5 * time.Second

// Options say which folder to claim, and how long to wait for it.
type Options struct {
	// Path, Force and Owner are as for outdir.Claim.
	Path  string
	Force bool
	Owner *outdir.Owner
	// InProcess does without the other process, whose threads might take what the command needs.
	InProcess bool
	// GiveUp says that a stalled folder is not to be waited for. One that answers always is.
	GiveUp func() bool
	// Say tells the user why we are waiting.
	Say func(format string, args ...any)
}

// Spool is a claimed folder. Its memory does not grow with the length of a
// stall: it keeps the recording, and only the latest version of each other file.
type Spool struct {
	Options
	link     *link
	hasDraft atomic.Bool

	mu      sync.Mutex
	unsent  []order
	ordered int // counts those that are sent or unsent
	closing bool
	last    progress
	heardAt time.Time // or when there was last nothing to wait for
	ended   bool      // the writer has
	gaveUp  bool
	// These hold a token after an order has been placed, and after the writer has spoken.
	placed, heard chan struct{}
	sent          chan struct{} // is closed once nothing more will be sent
}

// Claim starts a writer, which does as outdir.Claim.
func Claim(o Options) (*Spool, error) { return claimThrough(start(o.InProcess), o) }

func newSpool(l *link, o Options) *Spool {
	s := &Spool{Options: o, link: l, placed: make(chan struct{}, 1), heard: make(chan struct{}, 1)}
	s.sent = make(chan struct{})
	go s.send()
	go s.receive()
	return s
}

func claimThrough(l *link, o Options) (*Spool, error) {
	s := newSpool(l, o)
	s.place(order{Claim: &claim{o.Path, o.Force, o.Owner}})
	if err := s.wait(false); err != nil {
		s.hangUp()
		return nil, err
	}
	return s, nil
}

func poke(token chan struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}

func (s *Spool) place(o order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last.Done >= s.ordered {
		s.heardAt = time.Now()
	}
	// Orders pile up here only if the writer itself is stopped.
	before := len(s.unsent)
	s.unsent = slices.DeleteFunc(s.unsent, o.replaces)
	s.unsent = append(s.unsent, o)
	s.ordered += len(s.unsent) - before
	poke(s.placed)
}

func (s *Spool) send() {
	defer close(s.sent)
	out := gob.NewEncoder(s.link)
	for range s.placed {
		s.mu.Lock()
		orders, closing := s.unsent, s.closing
		s.unsent = nil
		s.mu.Unlock()
		for _, o := range orders {
			_ = out.Encode(o) // receive notices that the writer has ended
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
		poke(s.heard)
	}
}

// Write is like outdir.Dir.Put. The caller must not change the data afterwards.
func (s *Spool) Write(name string, data []byte) { s.place(order{Name: name, Data: data}) }

// WriteDraft is like outdir.Dir.PutDraft. The first call, which comes before the
// command starts, waits as Begin does. So a recording exists, however soon vramprof is killed.
func (s *Spool) WriteDraft(data []byte) {
	if s.place(order{Data: data, IsDraft: true}); !s.hasDraft.Swap(true) {
		s.settle()
	}
}

// Begin does as outdir.Dir.Begin. It waits until that is done or the folder has stalled.
func (s *Spool) Begin() {
	s.place(order{Begin: true})
	s.settle()
}

// settle waits for the orders so far, and reports whether the folder has stalled instead.
func (s *Spool) settle() (stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for wanted := s.ordered; s.last.Done < min(wanted, s.ordered) && !s.ended; {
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

// silence returns for how long the folder has been stalled, or 0. It needs the lock.
func (s *Spool) silence() time.Duration {
	if silent := time.Since(s.heardAt); s.last.Done < s.ordered && silent >= stallTime {
		return max(silent.Round(time.Second), time.Second)
	}
	return 0
}

// Fault returns why the files are out of date, or nil. It names no path, since anyone may ask.
func (s *Spool) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch silence := s.silence(); {
	case s.ended:
		return errors.New("the process that writes the output folder has ended")
	case silence > 0:
		return fmt.Errorf("the output folder has not answered for %v", silence)
	case s.last.Cause != "":
		return errors.New(s.last.Cause)
	default:
		return nil
	}
}

// Flush comes after the last Write. It returns nil once the folder holds everything.
func (s *Spool) Flush() error {
	s.place(order{Last: true})
	return s.wait(true)
}

// askInterval is how often GiveUp is asked during a stall.
const askInterval = 50 * time.Millisecond

func (s *Spool) wait(hasResults bool) error {
	for told := false; s.settle(); time.Sleep(askInterval) {
		if s.GiveUp() {
			return s.giveUp(hasResults)
		}
		if !told {
			told = true
			s.Say("waiting for %s, whose file system has not answered for %v; Ctrl-C or SIGTERM gives up", s.Path, stallTime)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.last.Done < s.ordered:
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
	err := fmt.Errorf("gave up on %s, whose file system has not answered for %v", s.Path, s.silence())
	if hasResults && s.link.pid != 0 {
		err = fmt.Errorf("%w; process %d stays behind, and writes the results if it answers again", err, s.link.pid)
	}
	return err
}

// Close gives the folder up, as outdir.Dir.Close does. It does not wait for one that has stalled.
func (s *Spool) Close() {
	if !s.gaveUp {
		s.place(order{Close: true})
		s.settle()
	}
	s.hangUp()
}

// hangUp first hands over what the writer is still to write.
func (s *Spool) hangUp() {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	poke(s.placed)
	select {
	case <-s.sent:
	case <-time.After(stallTime):
	}
	s.link.Close()
}
