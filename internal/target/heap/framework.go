package heap

import (
	"iter"
	"slices"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// Framework tells a walk how to get from a framework's Python objects to GPU memory. Any field may be nil.
type Framework struct {
	// Claim is called once for each Python class that has an instance. It returns nil if the class is
	// nothing special. The first framework that claims a class gets it.
	Claim func(*pyobject.Type) *Kind
	// Roots adds edges to what threads hold on their native stacks. They name only memory that no variable
	// leads to, and their paths begin with holders.Native.
	Roots func(*Visit)
	// Annotate adds evidence to the tensors, after the walk.
	Annotate func(*Graph)
}

// Kind is a kind of Python object or of native object. Kinds are compared by their address, so each is made once.
type Kind struct {
	// Expand reports what one object refers to. For a Python object, the walk itself follows the attributes,
	// slots and items. Expand is called again to check a path, so it must read only through the Visit's
	// Objects, and may remember only what never changes. It may be nil.
	Expand func(*Visit)
	// AttributeDicts names the attributes that are dicts whose items read as attributes of the object, such
	// as _modules. Paths prefer them to every other way.
	AttributeDicts []string
	// IsGraphNode marks the nodes of an autograd graph.
	IsGraphNode bool
}

// The usual costs of an edge. The cheapest path is the one that is reported.
const (
	Free   = 0
	Normal = 10 // that of an attribute or an item
	Dear   = 100
)

// Edge describes one reference.
type Edge struct {
	// Name is the part that the edge adds to a path. It is Python, such as .grad, only if that evaluates to
	// the target. Otherwise it is in braces, such as {saved by MmBackward0}. An empty name adds no part.
	Name string
	Cost uint16
	// Weak marks a pointer that may be stale or does not own its target. It is used only for memory that
	// has no other path, and does not count as keeping anything alive.
	Weak bool
	// Shortcut marks a better way to something that the object holds through its attributes or fields. The walk finds
	// those references itself, so this edge is not counted as one more.
	Shortcut bool
}

// Visit is the reading of one object. It is valid only during the call that gets it.
type Visit struct {
	// Address is that of the object. It is 0 in Framework.Roots.
	Address uint64
	// Objects reads Python objects, and any other memory.
	Objects *pyobject.Reader

	source *source
}

// Object adds an edge to a Python object. It does nothing if there is no object at the address.
func (v *Visit) Object(address uint64, e Edge) { v.source.framework(address, nil, e) }

// Native adds an edge to a native object, which is identified by its address and kind. It ignores the address 0.
func (v *Visit) Native(address uint64, kind *Kind, e Edge) { v.source.framework(address, kind, e) }

// Memory says that the object keeps GPU memory alive: a whole storage. The ordinal is -1 if it is not known.
func (v *Visit) Memory(address uint64, bytes int64, ordinal int) {
	v.source.memory(address, extent{bytes, ordinal})
}

// pinnedOrdinal is the ordinal of no GPU.
const pinnedOrdinal = -2

// Pinned is like Memory, for pinned host memory.
func (v *Visit) Pinned(address uint64, bytes int64) { v.Memory(address, bytes, pinnedOrdinal) }

// Describe says that the object is a tensor whose elements take so many bytes. Memory gets the last
// description on its path, and counts as viewed if it is larger.
func (v *Visit) Describe(dtype, shape string, bytes int64) {
	v.source.facts.description = &description{dtype, shape, bytes}
}

// References gives the reference count of a native object. If the walk finds fewer edges to it that are
// not weak, then native code holds it too, and no drop is said to free it. An object that has an edge
// back to its own Python object needs a count, or the two could be taken for garbage.
func (v *Visit) References(count uint32) { v.source.facts.count = count }

// Fail ends the walk, because the framework's layout is not the expected one. Read returns the error.
func (v *Visit) Fail(err error) { v.source.fail(err) }

// Graph is a finished walk.
type Graph struct {
	// Objects reads Python objects, and any other memory.
	Objects *pyobject.Reader

	instances map[*Kind][]uint64
	tensors   map[uint64]*holders.Tensor
}

// Instances yields the Python objects whose classes were claimed with a kind. Those that are nearest to a
// root come first.
func (g *Graph) Instances(kind *Kind) iter.Seq[uint64] { return slices.Values(g.instances[kind]) }

// Tensor returns the result for the GPU memory that begins at an address, or nil. The caller may set its
// Category, Module, ModuleClass, Trainable, Eval and Optimizer.
func (g *Graph) Tensor(address uint64) *holders.Tensor { return g.tensors[address] }
