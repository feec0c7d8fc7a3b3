package calls

// When says at which moments a source reports a call.
type When uint16

// The moments, as a set.
const (
	AtEntry When = 1 << iota
	AtReturn
	// WithStack adds the call stack to the last report.
	WithStack
	// Hold keeps the thread at the entry while vramprof looks at the process.
	Hold
	// Execs marks a call that a vfork child may make, on its parent's memory.
	Execs
	// WithOpName adds the name of the thread's op to the stack.
	WithOpName
	// Ends marks a call that ends the process.
	Ends
	// Measures keeps the thread before a report while vramprof reads NVML. At
	// the return, it does so only for the result that MeasuresIf gives.
	Measures
	// NotesTensor reports nothing. The operands go with the allocations that the call makes.
	NotesTensor
	// Sampled marks a function of host memory. The shim decides which of its calls to report, and eBPF never hooks it.
	Sampled
)

// Memory is given up at the entry, since another thread can be handed the same
// address before the call returns. Only the return says whether it worked.
// Before a teardown the thread is held, so that NVML can be asked one last time.
// NVML is also asked when memory runs out, and before and after a context is made.
var moments = map[Op]When{
	Alloc:          AtReturn | WithStack | Measures,
	Import:         AtReturn | WithStack,
	CreateHandle:   AtReturn | WithStack | Measures,
	Free:           AtEntry | AtReturn | WithStack,
	Unmap:          AtEntry | AtReturn | WithStack,
	Unreserve:      AtEntry | AtReturn | WithStack,
	ReleaseHandle:  AtEntry | AtReturn | WithStack,
	CreateContext:  AtEntry | AtReturn | WithStack | Measures,
	RetainPrimary:  AtEntry | AtReturn | WithStack | Measures,
	DestroyContext: Hold | AtReturn,
	ReleasePrimary: Hold | AtReturn,
	ResetPrimary:   Hold | AtReturn,
	CreateGreen:    AtReturn | WithStack,
	DestroyGreen:   Hold | AtReturn,
	EndCapture:     AtReturn | WithStack,
	RecordEvent:    AtEntry,
	WaitEvent:      AtEntry,
	LoadModule:     AtReturn | WithStack,
	LoadLibrary:    AtReturn | WithStack,
	UnloadModule:   AtEntry,
	CreateGraph:    AtReturn | WithStack,
	DestroyGraph:   AtEntry,
	ReportBlock:    AtEntry | WithStack,
	TraceBlock:     AtEntry | WithStack | WithOpName,
	SeekChunk:      AtEntry,
	TakeChunk:      AtEntry | WithStack | WithOpName,
	ReportOOM:      AtEntry | WithStack | WithOpName | Measures,
	PoolAlloc:      AtReturn | WithStack | Measures,
	PoolTake:       AtEntry | WithStack,
	PoolFree:       AtEntry,
	ExpectTemp:     AtEntry,
	Grow:           0,
	GrowFor:        AtEntry,
	EnterPool:      AtEntry,
	LeavePool:      AtEntry,
	QueueOp:        AtEntry | WithStack,
	RunOp:          AtEntry,
	BindModel:      AtEntry,
	BindArray:      AtEntry,
	Backward:       AtEntry | WithStack,
	MakeTensor:     NotesTensor,
	PushRange:      AtEntry,
	PopRange:       AtEntry,
	Finalize:       Hold | AtEntry | AtReturn,
	Init:           Hold | AtReturn,
	Load:           Hold,
	Fork:           Hold,
	Exec:           Hold | Execs,
	Exit:           Hold | Execs | Ends,
	BeginExit:      Hold | Execs | Ends,
}

// MakesContext reports whether a call may make a context.
func (op Op) MakesContext() bool { return op == CreateContext || op == RetainPrimary }

// IsExtra reports whether a framework's blocks can be followed without the operation.
func (op Op) IsExtra() bool {
	return op == ReportOOM || op == ExpectTemp || op.DescribesArenas() || op.describesStacks()
}

func (op Op) describesStacks() bool {
	return op == QueueOp || op == RunOp || op == BindModel || op == BindArray
}

// DescribesArenas reports whether an operation only gives arenas their labels. No number depends on it.
func (op Op) DescribesArenas() bool { return op == GrowFor || op == EnterPool || op == LeavePool }

// Grows reports whether CUDA memory that is allocated under an operation is an arena.
func (op Op) Grows() bool { return op == Grow || op == GrowFor }

// MeasuresIf returns the bits of a result that count, and the value that they
// must have for the thread to wait for NVML at the return.
func (h *Hook) MeasuresIf() (mask, value uint64) {
	const code, outOfMemory = 1<<32 - 1, 2
	switch {
	case h.Op.MakesContext():
		return code, 0
	case h.Library.IsFramework():
		return ^uint64(0), 0 // an allocator that fails returns a null pointer
	default:
		return code, outOfMemory
	}
}

// When returns the moments at which the call is reported.
func (h *Hook) When() When {
	if h.Library.IsHost() {
		return Sampled
	}
	if when, ok := moments[h.Op]; ok {
		return when
	}
	return AtReturn
}
