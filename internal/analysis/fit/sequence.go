package fit

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// sequence is a worker's first allocations and frees.
type sequence struct {
	moves []move
	isCut bool
	// reserved is the most that its arenas had during those moves.
	reserved int64
}

type action uint8

const (
	allocate action = iota
	free
	// emptyCache is an allocator that gives arenas back to CUDA.
	emptyCache
)

type move struct {
	action action
	// isDirect says that the memory comes straight from CUDA.
	isDirect bool
	account  uint32
	// block is the size that the allocator reported. size is that without the padding, where that is known.
	block, size int64
	// made is the position of the allocation that a free undoes.
	made int
}

// site is what makes two allocations of different runs the same one, apart from their turn.
type site struct {
	stack  stacks.Key
	module string
}

func (w *worker) siteOf(account uint32) site {
	a := &w.Accounts[account]
	return site{w.Stacks.Full(a.Stack).KeyOfFrames(), a.Labels.Get(event.ModuleLabel)}
}

func (w *worker) stackOf(position int) *stacks.Stack {
	return w.Stacks.Of(w.Accounts[w.moves[position].account].Origin)
}

// placeOf names a stack's line in an error.
func placeOf(s *stacks.Stack) string { return append(s.OwnLines(1, " at "), "an unknown line")[0] }

// maxBlock keeps the sums of a forged recording from overflowing.
const maxBlock = 1 << 42

func (w *worker) readSequence() error {
	if reason := w.unpredictable(); reason != "" {
		return fmt.Errorf("%s %s; try larger batches until one fails", w.name, reason)
	}
	var recorded snapshot.Sequence
	if i := slices.IndexFunc(w.Sequences, func(s snapshot.Sequence) bool { return s.Process == w.process }); i >= 0 {
		recorded = w.Sequences[i]
	}
	var reserved int64
	live := map[snapshot.Move][]int{}
	for i, m := range recorded.Moves {
		a, size, isFree := &w.Accounts[m.Account], int64(min(m.Size, maxBlock)), m.IsFree
		isDirect := a.Allocator == allocators.CUDA
		// The address matters only inside an arena, and some calls to CUDA name none.
		if m.IsFree = false; isDirect {
			m.Address = 0
		}
		switch made := live[m]; {
		case !w.owns(a):
		case a.Arena && isFree:
			if reserved -= size; !changesAccount(recorded.Moves[i:]) {
				w.moves = append(w.moves, move{action: emptyCache})
			}
		case a.Arena:
			reserved += size
			w.reserved = max(w.reserved, reserved)
		case !isFree:
			live[m] = append(made, len(w.moves))
			w.moves = append(w.moves, move{action: allocate, isDirect: isDirect, account: m.Account, block: size, size: max(size-a.Padding(), 1)})
		case len(made) > 0:
			live[m] = made[:len(made)-1]
			w.moves = append(w.moves, move{action: free, isDirect: isDirect, made: made[len(made)-1]})
		}
	}
	if w.isCut = recorded.IsCut; !slices.ContainsFunc(w.moves, func(m move) bool { return m.action == allocate }) {
		return fmt.Errorf("%s has too many allocations before those of process %d; record fewer steps, or each rank on its own", w.name, w.process.PID)
	}
	return nil
}

// changesAccount reports whether the free that some moves begin with only took an arena to another account, as when it gets a label.
func changesAccount(moves []snapshot.Move) bool {
	return len(moves) > 1 && !moves[1].IsFree && moves[1].Address == moves[0].Address && moves[1].Size == moves[0].Size
}

// unpredictable says why a worker's memory follows other rules than a replay knows. It is empty if there is no such reason.
func (w *worker) unpredictable() string {
	for i := range w.Accounts {
		switch a := &w.Accounts[i]; {
		case !w.owns(a) || a.Class != event.Allocation:
		case a.Allocator.Descriptor().KeepsArenas:
			return "uses " + a.Allocator.Owners() + ", where the compiler plans memory anew for each batch size and memory limit"
		case a.Kind == event.Managed:
			return "uses managed memory, which can be larger than the card"
		case slices.ContainsFunc(w.Stacks.Whole(a.Stack).Locations, func(l *stacks.Location) bool { return l.Language == stacks.Julia }):
			return "uses Julia, whose peak depends on when its garbage collector runs"
		}
	}
	return ""
}

// isAsynchronous reports whether threads of the framework allocate and free in an order of their own.
func (w *worker) isAsynchronous() bool {
	return slices.ContainsFunc(w.moves, func(m move) bool { return m.action == allocate && w.Accounts[m.account].Allocator == allocators.MXNet })
}

// hasSecondStep reports whether a program that trains began a step with all that the first one left, such as the optimizer's state.
func (w *worker) hasSecondStep() bool {
	var first *site
	passes, hasState, followsState := 0, false, false
	for i, m := range w.moves {
		if m.action != allocate {
			continue
		}
		switch category := w.stackOf(i).Category; category {
		case stacks.Optimizer:
			hasState = true
		case stacks.Activations:
			// Some frameworks make the gradients only once.
			if hasState && first != nil {
				return true
			}
		case stacks.Gradients:
			at := w.siteOf(m.account)
			if first == nil {
				first = &at
			}
			if followsState = hasState; at == *first {
				passes++
			}
		}
	}
	return first == nil || passes > 1 && followsState == hasState
}
