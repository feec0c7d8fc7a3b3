package query

import (
	"strings"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Holder is the blocks that one path leads to. The names in JSON are a promise to users.
type Holder struct {
	Process *event.Process `json:"-"`
	Device  *event.Device  `json:"-"`

	Path    string `json:"path"`
	Bytes   int64  `json:"bytes"`
	Objects int64  `json:"objects"`
	// PreexistingBytes is the part of Bytes that is from before an attach. Objects does not count those tensors.
	PreexistingBytes int64 `json:"preexisting_bytes,omitempty"`
	// FreesBytes is what dropping the references that Path names would free.
	FreesBytes int64 `json:"frees_bytes"`
	// These are set if all the blocks agree. ViewBytes is the size of the tensors, if they are views of larger storages.
	Category  string `json:"category,omitempty"`
	DType     string `json:"dtype,omitempty"`
	Shape     string `json:"shape,omitempty"`
	ViewBytes int64  `json:"view_bytes,omitempty"`
	// Drops has each beginning of Path, the shortest first.
	Drops []Drop `json:"drops,omitempty"`
}

// Drop is what the process would free on the device, by any path, if it dropped the references that a path names.
type Drop struct {
	Path       string `json:"path"`
	FreesBytes int64  `json:"frees_bytes"`
	// OnlyOthers is set if all that it frees belongs to other holders.
	OnlyOthers bool `json:"only_others,omitempty"`
}

// HasVariable reports whether the path is more than a reason why there is none.
func (h *Holder) HasVariable() bool { return len(h.Drops) > 0 }

// BestDrop returns the longest beginning of the path whose drop frees as much as the holder has, or else the one
// that frees the most. It frees nothing if other references keep all of the memory, or if the walk could not tell.
func (h *Holder) BestDrop() (best Drop) {
	for _, d := range h.Drops {
		// A program cannot delete the inside of a graph or of another native object, but only what leads to it.
		if step := strings.TrimPrefix(d.Path, best.Path); best.FreesBytes >= h.Bytes && (step == ".grad_fn" || strings.HasPrefix(step, "{")) {
			break
		}
		if !d.OnlyOthers && d.FreesBytes >= min(best.FreesBytes, h.Bytes) {
			best = d
		}
	}
	return best
}

// Paths lists each whole path, the largest first. Processes and devices stay apart.
func (h Holders) Paths() []Holder { return h.forest().rows(func(*node) bool { return true }) }

// Largest is like Paths, but has one row for the many paths into a model, an optimizer or a graph.
func (h Holders) Largest() []Holder { return h.forest().rows((*node).hasDistinctChildren) }

// LargestOf is Largest for some of the entries. What a drop frees includes the other entries.
func (h Holders) LargestOf(part View) []Holder {
	own, whole := part.forest(), h.forest()
	for owner, root := range own {
		root.takeFrees(whole[owner])
	}
	return own.rows((*node).hasDistinctChildren)
}
