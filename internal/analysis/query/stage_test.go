package query_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const mib = 1 << 20

// stage plays a PyTorch program through the real analyzer, and takes censuses of what it says holds each block.
type stage struct {
	testing.TB
	analyzer analyzer.Analyzer
	set      *stacks.Set
	process  *event.Process
	device   *event.Device
	now      time.Duration
	ticks    []*snapshot.Tick
	censuses []snapshot.Census
	live     []*tensor
	next     uint64
}

type tensor struct {
	holders.Holding
	origin        event.Origin
	address, size uint64
}

func newStage(t testing.TB) *stage {
	s := &stage{TB: t, set: stacks.NewSet(), process: &event.Process{PID: 7}, device: &event.Device{}, next: 1 << 30}
	s.set.Add(stacks.Whole{})
	s.apply(event.Event{Op: event.Alloc, Address: s.next, Size: 1 << 34, Origin: event.Origin{Allocator: allocators.PyTorch, Arena: true}})
	return s
}

func (s *stage) apply(e event.Event) {
	e.Process, e.Device = s.process, s.device
	s.analyzer.Apply(&e)
}

// These are the innermost frames of stacks that the rules have a category for.
var (
	inBackward  = stacks.Frame{Function: "torch::autograd::Engine::thread_main"}
	inOptimizer = stacks.Frame{Function: "Adam.step", File: "/site-packages/torch/optim/adam.py"}
	inMove      = stacks.Frame{Function: "convert", File: "/site-packages/torch/nn/modules/module.py"}
	inScript    = stacks.Frame{Function: "main", File: "/src/train.py"}
)

// site returns a new stack with labels, which are pairs of a name and a value.
func (s *stage) site(frame stacks.Frame, labels ...string) event.Origin {
	frame.Line = s.set.Len()
	s.set.Add(stacks.Whole{Locations: []*stacks.Location{{Language: stacks.Python, Frames: []stacks.Frame{frame}}}})
	o := event.Origin{Stack: event.StackID(s.set.Len() - 1), Allocator: allocators.PyTorch, Device: s.device}
	for i := 0; i < len(labels); i += 2 {
		o.Labels = o.Labels.With(labels[i], labels[i+1])
	}
	return o
}

// heldBy takes the parts of a path, with spaces between them. Dropping any beginning of it frees the tensor.
func heldBy(parts string) (h holders.Holding) {
	for part := range strings.FieldsSeq(parts) {
		h.Path, h.FreedBy = h.Path.Join(part), h.FreedBy<<1|1
	}
	return h
}

func (s *stage) alloc(o event.Origin, mebibytes uint64, h holders.Holding) *tensor {
	t := &tensor{h, o, s.next, mebibytes * mib}
	s.apply(event.Event{Op: event.AllocBlock, Address: t.address, Size: t.size, Origin: o})
	s.live, s.next = append(s.live, t), s.next+t.size
	return t
}

func (s *stage) free(all ...*tensor) {
	for _, t := range all {
		s.apply(event.Event{Op: event.FreeBlock, Address: t.address, Origin: event.Origin{Allocator: allocators.PyTorch}})
		t.size = 0
	}
}

// pass ends a tick, and returns its time.
func (s *stage) pass() query.Moment {
	s.now += time.Second
	s.analyzer.Apply(&event.Event{Op: event.Clock, Total: uint64(s.now)})
	s.ticks = append(s.ticks, s.analyzer.Tick())
	return query.Moment(s.now)
}

// walk takes a census in the middle of a tick in which nothing else happens.
func (s *stage) walk(o holders.Occasion) {
	s.pass()
	c := snapshot.Census{Process: s.process, Time: s.now + time.Second/2, Occasion: o}
	shares := map[snapshot.Share]int{}
	for i, account := range s.analyzer.Snapshot().Accounts {
		for _, t := range s.live {
			if t.origin != account.Origin || t.size != account.Size {
				continue
			}
			key := snapshot.Share{Account: uint32(i), Holding: t.Holding}
			if _, known := shares[key]; !known {
				shares[key], c.Shares = len(c.Shares), append(c.Shares, key)
			}
			c.Shares[shares[key]].Add(snapshot.Amount{Objects: 1, Bytes: int64(t.size)})
		}
	}
	s.censuses = append(s.censuses, c)
	s.apply(event.Event{Op: event.Resident, Size: uint64(s.now)})
	s.pass()
}

func (s *stage) job() *query.Job {
	s.pass()
	state, w := s.analyzer.Snapshot(), recording.NewWriter(recording.Run{})
	state.Censuses = s.censuses
	if _, err := w.Encode(recording.Update{Ticks: s.ticks, Snapshot: state, Stacks: s.set, Final: true, Status: snapshot.Status{SawCall: true}}); err != nil {
		s.Fatal(err)
	}
	return query.Merge(w.Freeze()())
}

type sums = map[string]int64

// want compares the mebibytes of the blocks in a view, by some name.
func (s *stage) want(v query.View, nameOf func(*query.Entry) string, want sums) {
	s.Helper()
	got := sums{}
	for _, g := range query.GroupBy(v.Blocks(), nameOf) {
		got[g.Key] = g.Used.Bytes / mib
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("(-want +got):\n%s", diff)
	}
}

func holder(e *query.Entry) string   { return e.Holding.Path.String() }
func category(e *query.Entry) string { return e.Path.Category }

func categoryAndLayer(e *query.Entry) string {
	return strings.TrimSpace(e.Path.Category + " " + e.Labels.Get(event.ModuleLabel))
}
