package symbolizer

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// NoStack stands for a stack that is not known.
const NoStack = ^event.StackID(0)

// Backward has the stacks that explain an allocation of a backward pass. All but Own may be NoStack.
type Backward struct {
	// Own is the stack of the thread that allocates.
	Own event.StackID
	// Before and After are those of the forward allocations around the creation of the autograd node. They
	// are the same if the node's own op allocated.
	Before, After event.StackID
	// Caller is that of the call that started the pass, if it is on another thread.
	Caller event.StackID
}

// Join returns one stack for a backward allocation. Leaf first, it has the op's own frames, the Python
// frames of the forward call, stacks.BackwardPass, and the calls that led to the pass.
//
// An allocation of a forward function that is being run again, as with checkpointing, needs no other
// forward call. Then isRerun is set.
func (t *Table) Join(b Backward) (id event.StackID, isRerun bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The op's own frames end at the call of backward(), if that is on the same thread.
	inner := t.sitesOf(b.Own)
	end := slices.IndexFunc(inner, func(s uint32) bool { return startsBackward(&t.sites[s]) })
	if end < 0 {
		end = len(inner)
	}
	inner, outer := inner[:end:end], slices.Concat(inner[end:], t.pythonSites(b.Caller))

	var forward []uint32
	if isRerun = slices.ContainsFunc(inner, func(s uint32) bool { return runsForward(&t.sites[s]) }); !isRerun {
		forward = t.between(t.pythonSites(b.Before), t.pythonSites(b.After))
		// The frames that the two calls share are shown once. A rerun shares those of an inner pass.
		forward = forward[:len(forward)-sharedRoot(forward, slices.DeleteFunc(slices.Clone(outer), t.isNotPython))]
	}
	if len(forward) == 0 && b.Caller == NoStack {
		return b.Own, isRerun
	}
	full := t.isFull()
	key := appendSites(nil, inner, forward)
	key = t.appendSite(key, site{label: stacks.BackwardPass}, full)
	return t.number(appendSites(key, outer), full), isRerun
}

func startsBackward(s *site) bool {
	return strings.HasSuffix(s.frame.File, "/torch/autograd/graph.py") && s.frame.Function == "_engine_run_backward"
}

func runsForward(s *site) bool {
	return strings.HasSuffix(s.frame.File, "/torch/utils/checkpoint.py") || strings.HasSuffix(s.frame.File, "/torch/nn/modules/module.py")
}

func (t *Table) sitesOf(id event.StackID) (sites []uint32) {
	if id == NoStack {
		return nil
	}
	for key := []byte(t.keys[id]); len(key) > 0; key = key[4:] {
		sites = append(sites, binary.LittleEndian.Uint32(key))
	}
	return sites
}

func (t *Table) isNotPython(s uint32) bool { return t.sites[s].language != stacks.Python }

// pythonSites returns the Python frames of a stack. Of a joined one it leaves out the calls that led to the pass.
func (t *Table) pythonSites(id event.StackID) []uint32 {
	sites := t.sitesOf(id)
	if end := slices.IndexFunc(sites, func(s uint32) bool { return t.sites[s].label == stacks.BackwardPass }); end >= 0 {
		sites = sites[:end]
	}
	return slices.DeleteFunc(sites, t.isNotPython)
}

// between returns the frames that were running from one stack to the next. If the innermost of them
// has moved on meanwhile, it gets the later line.
func (t *Table) between(before, after []uint32) []uint32 {
	shared := sharedRoot(before, after)
	if shared < min(len(before), len(after)) {
		a, b := t.sites[before[len(before)-shared-1]].frame, t.sites[after[len(after)-shared-1]].frame
		if a.Line = b.Line; a == b {
			shared++
		}
	}
	return after[len(after)-shared:]
}

// sharedRoot counts the outermost frames that two stacks have in common.
func sharedRoot(a, b []uint32) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

func appendSites(key []byte, parts ...[]uint32) []byte {
	for _, s := range slices.Concat(parts...) {
		key = binary.LittleEndian.AppendUint32(key, s)
	}
	return key
}
