package allocators

import "github.com/vramprof/vramprof/internal/model/calls"

// OpNameVariable is a thread-local variable that leads to the name of the op that a thread is running.
type OpNameVariable struct {
	Symbol string
	Size   uint64
	// Accessor is a function that starts by asking for its library's thread-local storage.
	Accessor string
	// Offset is where the variable points to the name.
	Offset uint64
	// Constructor and StringBytes are set if the variable is XLA's list of scopes. The name of a scope's
	// constructor tells which C++ library is used, and so how large a std::string is.
	Constructor string
	StringBytes int
}

const (
	debugAnnotation = "N3tsl8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv"
	xlaScopes       = "_ZZN3tsl12_GLOBAL__N_121ThreadAnnotationStateEvE5state"
	xlaScope        = "_ZN3tsl21ScopedAllocationTrace"
)

// OpNameVariables has the rows of each framework. The first that fits a library is used.
var OpNameVariables = map[string][]OpNameVariable{
	TensorFlow: {
		{Symbol: "_ZZ" + debugAnnotation + "E10annotation", Size: 64, Accessor: "_Z" + debugAnnotation},
		// Here the name is a string_view of a whole std::string.
		{Symbol: "_ZZ" + debugAnnotation + "E10annotation", Size: 80, Accessor: "_Z" + debugAnnotation, Offset: 8},
	},
	JAX: {
		{
			Symbol: xlaScopes, Size: 24, Accessor: xlaScope + "D2Ev", StringBytes: 24,
			Constructor: xlaScope + "C2ENSt3__117basic_string_viewIcNS1_11char_traitsIcEEEESt16initializer_listINS0_3ArgEE",
		},
		{
			Symbol: xlaScopes, Size: 24, Accessor: xlaScope + "D2Ev", StringBytes: 32,
			Constructor: xlaScope + "C2ESt17basic_string_viewIcSt11char_traitsIcEESt16initializer_listINS0_3ArgEE",
		},
	},
}

const xlaExecution = "_ZN3xla3gpu28GpuExecutableBufferAllocator14ExecutionScope"

// XLA allocates the results of a compiled function, and one buffer for all its other values, in the same
// way. Only the flags of a BufferAllocation tell them apart. The first parameter is the place for the result.
var xlaHooks = []calls.Hook{
	xlaBufferHook("RKNS_16BufferAllocationEl", 2),
	xlaBufferHook("iRKNS_16BufferAllocationEl", 3),
}

func xlaBufferHook(parameters string, allocation int) calls.Hook {
	const flags, mayBeResult = 0x28, 1 << 4
	return calls.Hook{
		Symbol: xlaExecution + "23AllocateTransientBufferE" + parameters + "PN15stream_executor22DeviceAddressAllocatorE",
		Op:     calls.ExpectTemp, ReportIf: calls.Condition{Field: calls.Flags, Mask: mayBeResult},
		Operands: calls.Operands{calls.Flags: calls.At(allocation, flags), calls.Size: calls.Arg(allocation + 1)},
		Proof:    calls.Proof{Witness: xlaExecution + "19BufferForAllocationE", Use: calls.LoadsFlags, Offset: flags},
	}
}
