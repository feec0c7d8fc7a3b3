package findings

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// runUp is what the timeline says of the process that failed.
type runUp struct {
	// accounts has the process's blocks on the device: what was allocated until the failure, and what was in use then.
	accounts []snapshot.Sample
	// usedWeights has the bytes of the weights that had already run when the process last began to make more.
	usedWeights map[weightKind]int64
	// later is how many blocks the process allocated after the failure.
	later int64
}

// weightKind is the blocks of one stack and size.
type weightKind struct {
	stack event.StackID
	size  uint64
}

// blockRole is what the stack of an account says about a model's life.
type blockRole uint8

const (
	notOwnBlock blockRole = iota
	plainBlock
	weightBlock
	workBlock // of a forward or backward pass
)

func (f *failure) readPast() *runUp {
	r, past := f.recording, &runUp{usedWeights: map[weightKind]int64{}}
	accounts, roles := snapshot.Emptied(r.Accounts), f.blockRoles()
	// newWeights has what was made since a model last ran. It is nil if that never happened.
	var newWeights map[weightKind]int64
	hasRun, isAfter := false, false
	for tick := range r.Ticks(recording.WithoutRanges) {
		var allocates [workBlock + 1]bool
		for _, c := range tick.Changes {
			allocates[roles[c.Account]] = allocates[roles[c.Account]] || c.Allocated.Objects > 0
			if isAfter && roles[c.Account] != notOwnBlock {
				past.later += c.Allocated.Objects
			}
		}
		if isAfter {
			continue
		}
		// A tick does not tell the order of its events. If it has both, its weights count as new.
		if allocates[weightBlock] && hasRun {
			newWeights, hasRun = map[weightKind]int64{}, false
		} else if allocates[workBlock] {
			hasRun = true
		}
		tick.Apply(accounts)
		for _, c := range tick.Changes {
			if a := &accounts[c.Account]; newWeights != nil && roles[c.Account] == weightBlock {
				newWeights[weightKind{a.Stack, a.Size}] += c.Allocated.Bytes
			}
		}
		isAfter = tick.Time > f.Time
	}
	if hasRun && makesWeights(r.Stacks.Of(f.Origin)) {
		newWeights = map[weightKind]int64{}
	}
	for i, a := range accounts {
		switch {
		case roles[i] == notOwnBlock:
		case i >= len(f.InUse):
			past.later += max(a.Allocated.Objects, 1)
		default:
			a.InUse = f.InUse[i]
			if past.accounts = append(past.accounts, a); newWeights != nil && roles[i] == weightBlock {
				past.usedWeights[weightKind{a.Stack, a.Size}] += a.InUse.Bytes
			}
		}
	}
	for kind, size := range newWeights {
		past.usedWeights[kind] -= size
	}
	return past
}

func (f *failure) blockRoles() []blockRole {
	roles, byStack := make([]blockRole, len(f.recording.Accounts)), map[*stacks.Stack]blockRole{}
	for i := range roles {
		a := &f.recording.Accounts[i]
		if a.Process != f.Process || a.Device != f.Device || a.Space != f.Space || a.State() != snapshot.StateUsed {
			continue
		}
		stack := f.recording.Stacks.Of(a.Origin)
		switch {
		case byStack[stack] != notOwnBlock:
		case makesWeights(stack):
			byStack[stack] = weightBlock
		case stack.Category == stacks.Activations || stack.Category == stacks.Gradients:
			byStack[stack] = workBlock
		default:
			byStack[stack] = plainBlock
		}
		roles[i] = byStack[stack]
	}
	return roles
}

// makesWeights reports whether a stack builds or loads a model. Weights that are made in a
// forward pass, as by a lazy layer, belong to the model that is running. But Keras makes all weights in a first call.
func makesWeights(s *stacks.Stack) bool {
	isKeras := func(frame stacks.Frame) bool { return strings.Contains(frame.File, "/keras/") }
	return (s.ModelCallers() == nil || slices.ContainsFunc(s.Frames(), isKeras)) && (s.Category == stacks.Parameters ||
		slices.ContainsFunc(s.Frames(), func(frame stacks.Frame) bool { return strings.HasSuffix(frame.Function, "from_pretrained") }))
}
