package spool

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vramprof/vramprof/internal/app/outdir"
)

// These tests run on synctest's clock, so none of them depends on the machine's speed.

// stallable is a real folder whose flushes wait for a token, while it is stalled.
type stallable struct {
	*outdir.Dir
	stalled atomic.Bool
	thaw    chan struct{}
	slow    time.Duration // how long a flush takes while it makes progress
}

func (s *stallable) Flush(last bool, progress func()) error {
	if s.stalled.Load() {
		<-s.thaw
	}
	for range s.slow / time.Second {
		time.Sleep(time.Second)
		progress()
	}
	return s.Dir.Flush(last, progress)
}

type fixture struct {
	*Spool
	t         *testing.T
	dir       *stallable
	signalled atomic.Bool
	mu        sync.Mutex
	said      string
}

func newFixture(t *testing.T, slow time.Duration) *fixture {
	f := &fixture{t: t, dir: &stallable{thaw: make(chan struct{}), slow: slow}}
	l := startHere(func(c Options) (_ folder, err error) {
		f.dir.Dir, err = outdir.Claim(c.Path, c.Force, c.Owner)
		return f.dir, err
	})
	var err error
	f.Spool, err = claimThrough(l, Options{Path: t.TempDir(), GiveUp: f.signalled.Load, Say: func(format string, args ...any) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.said += fmt.Sprintf(format, args...)
	}})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) wantFile(name, want string) {
	f.t.Helper()
	if got, err := os.ReadFile(filepath.Join(f.Path, name)); string(got) != want {
		f.t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestStallIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0)
		defer f.Close()
		time.Sleep(time.Hour)
		wantError(t, f.Fault(), "")
		f.dir.stalled.Store(true)
		for i := range 10 {
			f.Write(outdir.Recording, fmt.Append(nil, i))
			f.Write("heap.pb.gz", fmt.Append(nil, i))
			time.Sleep(time.Second)
		}
		wantError(t, f.Fault(), "the output folder has not responded for 10s")
		time.AfterFunc(time.Hour, func() { close(f.dir.thaw) })
		wantError(t, errors.Join(f.Flush(), f.Fault()), "")
		f.wantFile(outdir.Recording, "0123456789")
		f.wantFile("heap.pb.gz", "9")
		if strings.Count(f.said, "waiting for "+f.Path) != 1 {
			t.Errorf("the user was told %q", f.said)
		}
	})
}

func TestSignalEndsTheWaitAndTheWriterFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0)
		f.dir.stalled.Store(true)
		f.Write(outdir.Recording, []byte("first,"))
		time.Sleep(time.Minute)
		f.signalled.Store(true)
		f.Write(outdir.Recording, []byte("last"))
		wantError(t, f.Flush(), "gave up on "+f.Path)
		f.Close()
		close(f.dir.thaw)
		synctest.Wait()
		f.wantFile(outdir.Recording, "first,last")
	})
}

func TestSignalDoesNotCutASlowFolderShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, time.Minute)
		defer f.Close()
		f.signalled.Store(true)
		f.Write("heap.pb.gz", []byte("heap"))
		wantError(t, f.Flush(), "")
		f.wantFile("heap.pb.gz", "heap")
	})
}

// The writer here reads nothing, as when it is stopped.
func TestOnlyTheLatestVersionsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		s := newSpool(newLink(ours, 0), Options{GiveUp: func() bool { return true }})
		s.Write("peak.pb.gz", nil)
		synctest.Wait()
		for range 1000 {
			s.Write("heap.pb.gz", []byte("heap"))
			s.WriteDraft([]byte("draft"))
		}
		s.Write(outdir.Recording, []byte("piece"))
		if len(s.unsent) != 2 {
			t.Errorf("%d requests wait, want the profile and the piece", len(s.unsent))
		}
		theirs.Close()
		synctest.Wait()
		wantError(t, s.Flush(), "has ended unexpectedly")
		wantError(t, s.Fault(), "has ended")
		s.Close()
	})
}

func TestFaultNamesNoPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0)
		defer f.Close()
		if err := os.MkdirAll(filepath.Join(f.Path, "heap.pb.gz", "in the way"), 0o777); err != nil {
			t.Fatal(err)
		}
		f.Write("heap.pb.gz", []byte("heap"))
		wantError(t, f.Flush(), "cannot write "+filepath.Join(f.Path, "heap.pb.gz"))
		wantError(t, f.Fault(), "cannot write heap.pb.gz: ")
		if strings.Contains(f.Fault().Error(), f.Path) {
			t.Errorf("the fault is %v", f.Fault())
		}
	})
}

func TestFirstDraftIsThereAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, time.Second)
		defer f.Close()
		f.WriteDraft([]byte("first"))
		f.wantFile(outdir.Recording, "first")
	})
}
