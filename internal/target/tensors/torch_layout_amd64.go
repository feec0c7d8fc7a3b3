package tensors

// The offsets are those of PyTorch's headers, with GCC's C++ library. The structures have changed in different
// releases, so the row of each is chosen by a check of its own, and never by a version number.

// These are the same in every version.
const (
	// In an object that has an intrusive_ptr. The top bit of the counts says that it has a Python object.
	countsAt = 8
	// In a TensorImpl.
	storageAt, autogradMetaAt = 16, 24
	// From a TensorImpl's rank. Up to five sizes are stored in place, and otherwise a pointer to them.
	sizesAfterRank, numelAfterRank, dtypeAfterRank, hasDeviceAfterRank, endAfterRank = 8, 96, 104, 108, 120
	inlineRank                                                                       = 5
	// In a StorageImpl.
	dataAt, dataContextAt, deviceTypeAt, ordinalAt, storageBytesAt, storageWrapperAt = 16, 32, 40, 41, 48, 80
	// From a Node's edges: its three vectors of hooks.
	preHooksAfterEdges, tensorHooksAfterEdges, postHooksAfterEdges = 40, 64, 144
	// From a view's base: whether the optional that holds it is set.
	hasBaseAfterBase = 48
	// In a GraphTask: the first node of the map not_ready_, whose value begins with a vector of tensors.
	completedAt, notReadyAt, mapValueAt = 25, 88, 16
	// In an ivalue::Future, and in a PythonFutureWrapper.
	futureDoneAt, futureValueAt, wrappedFutureAt = 56, 112, 16
	// In a DLManagedTensor and in a DLManagedTensorVersioned.
	dlpackOwnerAt, versionedDLPackOwnerAt = 48, 8
	// In a Python object of pybind11, which begins with the pointer to its C++ object.
	pybindOwnsAt = 48

	deviceIsCPU, deviceIsCUDA = 0, 1
)

// rankOffsets has the places of a TensorImpl's rank. The pointer to its Python object is just before it.
var rankOffsets = []uint64{64, 56}

// metaLayout is that of an AutogradMeta. The grad_fn follows the grad, and a view's base follows the whole.
type metaLayout struct{ grad, hooks, requiresGrad uint64 }

// metaLayouts is indexed by size.
var metaLayouts = map[uint64]metaLayout{
	168: {16, 72, 120}, // with the old std::string, as in pip's wheels before 2.7
	192: {40, 96, 144}, // to 2.9
	200: {40, 96, 144}, // to 2.12
	184: {40, 80, 128},
}

// viewMetaExtra is what a DifferentiableViewMeta adds to an AutogradMeta.
const viewMetaExtra = 128

var (
	metaDestructor       = destructor{after: 6, leastSize: 128}
	nodeDestructor       = destructor{leastSize: 448}
	savedHooksDestructor = destructor{after: 2, leastSize: 32}
)

// graphLayout is that of the autograd graph.
type graphLayout struct {
	// pointer is the size of a pointer that owns a node.
	pointer uint64
	// In a Node.
	edges, wrapper, nodeSize uint64
	// In a SavedVariable. Five bools begin at flags, and two pointers to nodes follow the hooks.
	flags, hooks, savedSize uint64
}

// A Node's base class tells which kind of pointer owns it. That changed in 2.13.
var (
	sharedGraph    = graphLayout{pointer: 16, edges: 96, wrapper: 120, nodeSize: 472, flags: 48, hooks: 56, savedSize: 104}
	intrusiveGraph = graphLayout{pointer: 8, edges: 88, wrapper: 112, nodeSize: 464, flags: 40, hooks: 48, savedSize: 80}
	// graphLayouts are tried in turn where no node tells the layout.
	graphLayouts = []*graphLayout{&intrusiveGraph, &sharedGraph}
)

// Where a node that a shared_ptr owns has the pointer to its counts.
const sharedCountsAt = 16
