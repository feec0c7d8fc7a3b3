package debuginfo

import (
	"debug/dwarf"
	"slices"
)

const maxInlineDepth = 256

// call is a function that contains an address, or a call inlined there.
type call struct {
	entry reference
	depth int
	site  position // in the function around it, if inlined
}

// findCalls returns, for each sorted address, its function and then the calls
// inlined in it, outermost first.
func (u *unit) findCalls(addresses []uint64) [][]call {
	chains := make([][]call, len(addresses))
	var ancestors []uint64 // the offset of the open entry at each depth
	missing, shallowest := len(addresses), maxDepth
	u.walk(func(e *entry, depth int) bool {
		if missing == 0 && depth <= shallowest {
			return false
		}
		ancestors = append(ancestors[:depth], e.offset)
		if e.tag != dwarf.TagSubprogram && e.tag != dwarf.TagInlinedSubroutine {
			return true
		}
		here := call{reference{u, e.offset}, depth, position{e.values[atCallFile], int(e.values[atCallLine].n)}}
		u.eachRange(e, func(low, high uint64) {
			from, to := u.data.within(addresses, low, high)
			for i := from; i < to; i++ {
				chain := chains[i]
				if e.tag == dwarf.TagSubprogram {
					if chain == nil {
						chains[i] = []call{here}
						missing, shallowest = missing-1, min(shallowest, depth)
					}
				} else if n := len(chain); n > 0 && n < maxInlineDepth {
					if outer := chain[n-1]; outer.depth < depth && ancestors[outer.depth] == outer.entry.offset {
						chains[i] = append(chain, here)
					}
				}
			}
		})
		return true
	})
	return chains
}

// lookup returns the frames of each sorted address.
func (u *unit) lookup(addresses []uint64) [][]Frame {
	lines := u.readLines(addresses)
	functions := make(map[reference]Frame)
	frames := make([][]Frame, len(addresses))
	for i, calls := range u.findCalls(addresses) {
		at := lines.positions[i]
		if len(calls) == 0 && at.line > 0 {
			// Assembly and split DWARF have lines without functions.
			frames[i] = []Frame{{File: lines.path(at.file), Line: at.line}}
		}
		// The innermost function is at the address's own line, and each of the
		// others at the site of the call inside it.
		for _, c := range slices.Backward(calls) {
			frame, ok := functions[c.entry]
			if !ok {
				frame = function(c.entry)
				functions[c.entry] = frame
			}
			frame.File, frame.Line = lines.path(at.file), max(at.line, 0)
			frames[i] = append(frames[i], frame)
			at = c.site
		}
	}
	return frames
}
