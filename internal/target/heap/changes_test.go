package heap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/cpython"
)

type readerFunc func(p []byte, address int64) (int, error)

func (f readerFunc) ReadAt(p []byte, address int64) (int, error) { return f(p, address) }

// withEvent returns the process with a memory that calls event before one of its reads, and counts them.
func withEvent(p Process, reads *int, at int, event func()) Process {
	memory := p.Memory
	p.Memory = readerFunc(func(data []byte, address int64) (int, error) {
		if *reads++; *reads == at {
			event()
		}
		return memory.ReadAt(data, address)
	})
	return p
}

func TestHeapThatChangesGivesNoWrongPath(t *testing.T) {
	p := start(t, systemPython(t), "moving.py")
	move := func() {
		fmt.Fprintln(p.stdin)
		_, err := p.stdout.ReadString('\n')
		must(t, err)
	}
	var total, changed int
	_, err := Read(t.Context(), withEvent(p.Process, &total, 0, nil), Options{Running: true}, standIn)
	must(t, err)
	// These are the paths that each tensor has at some time, by its size.
	allowed := map[int64][]string{
		1: {"fixed['weight']"},
		2: {"before[*].item", "after[*].item", string(holders.Changed)},
		3: {"before[*]", "after[*]", string(holders.Changed)},
		4: {"alias", "lasting[*][*]"},
	}
	for at := 1; at < total; at += 1 + total/60 {
		heap, err := Read(t.Context(), withEvent(p.Process, new(int), at, move), Options{Running: true}, standIn)
		must(t, err)
		seen := map[int64]bool{}
		for _, tensor := range heap.Tensors {
			if seen[tensor.Bytes] = true; !slices.Contains(allowed[tensor.Bytes], tensor.Path.String()) {
				t.Errorf("after a change at read %d, tensor %d is held by %s", at, tensor.Bytes, tensor.Path)
			}
			if tensor.Path == holders.Changed {
				changed++
			}
		}
		if !seen[1] || !seen[4] {
			t.Errorf("after a change at read %d, only the tensors %v were found", at, seen)
		}
	}
	if changed == 0 {
		t.Error("no change was noticed")
	}
}

func TestPartialWalkClaimsNothingUncertain(t *testing.T) {
	p := start(t, systemPython(t), "kinds.py")
	whole, err := Read(t.Context(), p.Process, Options{}, standIn)
	must(t, err)
	late, cancel := context.WithDeadline(t.Context(), time.Unix(0, 0))
	defer cancel()
	small := wholeHeap
	small.nodes = 3000
	for name, c := range map[string]struct {
		ctx     context.Context
		options Options
		limits  budget
		want    string
	}{
		"budget":      {t.Context(), Options{}, small, "single"},
		"deadline":    {late, Options{}, wholeHeap, ""},
		"frames only": {t.Context(), Options{FramesOnly: true}, nearFrames, "{local batch in work}"},
	} {
		heap, err := read(c.ctx, p.Process, c.options, c.limits, []Framework{standIn})
		must(t, err)
		found := c.want == ""
		for _, tensor := range heap.Tensors {
			found = found || tensor.Path.String() == c.want
			if tensor.FreedBy != 0 || strings.HasPrefix(string(tensor.Path), "[") {
				t.Errorf("%s: got %+v", name, tensor)
			}
		}
		if !heap.Partial || !found || len(heap.Tensors) >= len(whole.Tensors) {
			t.Errorf("%s: partial is %t, with %d tensors; %q was found: %t", name, heap.Partial, len(heap.Tensors), c.want, found)
		}
	}
}

func TestErrorsSayWhy(t *testing.T) {
	p := start(t, systemPython(t), "moving.py")
	check := func(process Process, want string, frameworks ...Framework) {
		t.Helper()
		if heap, err := Read(t.Context(), process, Options{}, frameworks...); heap != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and the error %v, want an error with %q", heap, err, want)
		}
	}
	if _, err := Read(t.Context(), Process{}, Options{}); !errors.Is(err, ErrNoPython) {
		t.Errorf("without Python, the error is %v", err)
	}
	check(Process{Python: cpython.Target{Problem: errors.New("it runs a free-threaded build")}}, "free-threaded")

	forbidden := p.Process
	forbidden.Memory = readerFunc(func([]byte, int64) (int, error) { return 0, syscall.EPERM })
	check(forbidden, "its memory cannot be read (operation not permitted)")

	ending, reads := p.Process, 0
	ending.Memory = readerFunc(func(data []byte, address int64) (int, error) {
		if reads++; reads > 100 {
			return 0, io.EOF
		}
		return p.Memory.ReadAt(data, address)
	})
	check(ending, "its memory cannot be read", standIn)

	check(p.Process, "an unknown layout", Framework{Roots: func(v *Visit) { v.Fail(errors.New("an unknown layout")) }})

	// The layout of any other version must be refused.
	for minor := 9; minor <= 15; minor++ {
		if other, layout := p.Process, *p.Python.Layout; minor != layout.Minor {
			layout.Minor, other.Python.Layout = minor, &layout
			check(other, "Python", standIn)
		}
	}
}
