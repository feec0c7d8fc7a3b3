package cpython

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// FarPosition stands for every position too large for the walker to report.
const FarPosition = 1<<24 - 1

// Frame is a Python frame as the walker reports it.
type Frame struct {
	Code uint32 // from Learn
	// Position is the instruction's distance from its code object or, before
	// 3.11, its index plus one.
	Position uint32
	// EndsGroup marks the outermost of the frames that one native call runs.
	EndsGroup bool
}

// Native is a native frame as the walker reports it.
type Native struct {
	Address uint64
	// RunsGroup says that its piece of the C stack holds the next group's anchor, which is
	// the struct that the evaluation loop keeps there.
	RunsGroup bool
}

// Stack is a thread's two stacks, each leaf first.
type Stack struct {
	Python []Frame
	Native []Native
	// PythonTruncated and NativeTruncated say that a walk did not reach the root.
	PythonTruncated, NativeTruncated bool
}

// Entry is one frame of a merged stack.
type Entry struct {
	Address uint64        // of a native frame
	Python  *stacks.Frame // nil for a native frame
}

// Merge puts the frames in call order, leaf first: each group of Python frames comes
// just before the native call that runs it. If the Python stack is truncated, the
// result stops at the same place, because the native frames beyond it would look like
// its callers.
func (p *Process) Merge(s *space.Space, stack Stack) (merged []Entry, truncated bool) {
	p.mu.Lock()
	in, codes := p.interpreter, p.codes
	p.mu.Unlock()
	groups := nameGroups(stack.Python, codes)
	anchored := 0
	for _, native := range stack.Native {
		if native.RunsGroup {
			anchored++
		}
	}

	placed := -1 // where the last group ends in merged
	for _, native := range stack.Native {
		// Groups without an anchor are matched with the loop's frames by counting.
		runs := native.RunsGroup || anchored == 0 && (len(groups) > 0 || placed < 0) && in.evaluates(s, native.Address)
		if native.RunsGroup {
			anchored--
		}
		if runs && len(groups) > 0 {
			merged, groups = append(merged, groups[0]...), groups[1:]
			placed = len(merged)
		} else if runs && placed < 0 && !stack.PythonTruncated {
			p.mu.Lock()
			p.report(errNoFrames)
			p.mu.Unlock()
		}
		merged = append(merged, Entry{Address: native.Address})
	}

	if rest := slices.Concat(groups...); len(rest) > 0 {
		if stack.NativeTruncated {
			placed = len(merged)
		} else if placed < 0 {
			placed = slices.IndexFunc(merged, func(e Entry) bool { return in.holds(s, e.Address) })
		}
		// A whole stack that never enters the interpreter is running no Python. The
		// frames are those of a dead thread whose ID this one has inherited.
		if placed >= 0 {
			merged = slices.Insert(merged, placed, rest...)
			placed += len(rest)
		}
	}
	if stack.PythonTruncated && placed >= 0 {
		merged = merged[:placed]
	}
	return merged, stack.PythonTruncated || stack.NativeTruncated
}

// nameGroups returns nothing if a frame has a number that Learn never returned, which
// happens only in a forged record.
func nameGroups(frames []Frame, codes []code) (groups [][]Entry) {
	var group []Entry
	for i, frame := range frames {
		if frame.Code == 0 || int(frame.Code) > len(codes) {
			return nil
		}
		if named, shown := codes[frame.Code-1].at(frame.Position); shown {
			group = append(group, Entry{Python: &named})
		}
		if frame.EndsGroup || i == len(frames)-1 {
			groups, group = append(groups, group), nil
		}
	}
	return groups
}

func (in *interpreter) holds(s *space.Space, address uint64) bool {
	m := s.Find(address)
	return in != nil && in.layout != nil && m != nil && m.Module == in.module
}

func (in *interpreter) evaluates(s *space.Space, address uint64) bool {
	return in.holds(s, address) && covers(in.module, in.loop(), address-s.Find(address).Bias)
}
