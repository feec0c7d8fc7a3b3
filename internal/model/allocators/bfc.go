package allocators

import (
	"regexp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// BFC is the "best fit with coalescing" allocator of TensorFlow and JAX.
var BFC = register(Descriptor{
	Name:            "BFC",
	HiddenFunctions: regexp.MustCompile(`^(tsl|tensorflow|xla|stream_executor)::.*Alloc|^tensorflow::(Tensor::Tensor|OpKernelContext::)`),
	KeepsArenas:     true, FillsDevice: true, ServesHost: true,
	Frameworks: []Framework{
		{
			Name: TensorFlow, Packages: []string{"tensorflow"},
			Files: regexp.MustCompile(`/libtensorflow_framework\.so`), InPrograms: true,
			Schemes: [][]calls.Op{{calls.TraceBlock}, {calls.SeekChunk, calls.TakeChunk, calls.PoolFree}},
			Stems:   []string{bfc}, Hooks: slices.Concat(bfcHooks, inlinedBFCHooks(0x5b8)),
			Variables: []Variable{
				{Name: "TF_FORCE_GPU_ALLOW_GROWTH", ReadAt: FirstCall},
				{Name: "TF_GPU_ALLOCATOR", ReadAt: FirstCall},
				{Name: "TF_FORCE_UNIFIED_MEMORY", ReadAt: FirstCall},
			},
		},
		{
			Name: JAX, Packages: []string{"jax_plugins", "jaxlib"},
			Files:   regexp.MustCompile(`/(xla_cuda_plugin|xla_extension|pjrt_c_api_gpu_plugin)\.so`),
			Schemes: [][]calls.Op{{calls.TraceBlock}},
			Stems:   []string{bfc, xlaExecution}, Hooks: slices.Concat(bfcHooks, xlaHooks),
			Variables: []Variable{
				{Name: "XLA_PYTHON_CLIENT_PREALLOCATE", ReadAt: FirstCall},
				{Name: "XLA_PYTHON_CLIENT_ALLOCATOR", ReadAt: FirstCall},
				// These are the new name and the old one. JAX refuses to start with both.
				{Name: "XLA_CLIENT_MEM_FRACTION", ReadAt: FirstCall},
				{Name: "XLA_PYTHON_CLIENT_MEM_FRACTION", ReadAt: FirstCall},
			},
		},
	},
})

// The names of the frameworks that use BFC.
const (
	TensorFlow = "TensorFlow"
	JAX        = "JAX"
)

const (
	bfc = "_ZN3tsl12BFCAllocator"
	// AddTraceMe takes a string_view, which has one name in libstdc++ and another in libc++.
	bfcTrace     = bfc + "10AddTraceMeESt17basic_string_viewIcSt11char_traitsIcEEPKv"
	bfcTraceLLVM = bfc + "10AddTraceMeENSt3__117basic_string_viewIcNS1_11char_traitsIcEEEEPKv"
	bfcAllocate  = bfc + "19AllocateRawInternalE"
	bfcFree      = bfc + "21DeallocateRawInternalEPv"
)

var onBFCAllocation = calls.Condition{Field: calls.Flags, Mask: ^uint64(0), Value: calls.BFCAllocation}

var bfcHooks = []calls.Hook{
	// A string_view counts as two parameters, and libstdc++ has the length first.
	bfcTraceHook(bfcTrace, 1),
	bfcTraceHook(bfcTraceLLVM, 2),
	{
		Symbol: bfc + "13DumpMemoryLogEm " + bfc + "13DumpMemoryLogEmNS_13AllocationEndE", Op: calls.ReportOOM,
		Operands: calls.Operands{calls.Handle: calls.Arg(0), calls.Size: calls.Arg(1)}, Proof: calls.Proof{Caller: bfcAllocate},
	},
	{Symbol: bfc + "6ExtendE", Partial: true, Op: calls.Grow},
}

func bfcTraceHook(name string, lengthParam int) calls.Hook {
	return calls.Hook{
		Symbol: name + "ll", Op: calls.TraceBlock, StackIf: onBFCAllocation, Proof: calls.Proof{Caller: bfcFree},
		Operands: calls.Operands{
			calls.Handle: calls.Arg(0), calls.Flags: calls.Arg(lengthParam), calls.Address: calls.Arg(3), calls.Size: calls.Arg(5),
		},
	}
}

// inlinedBFCHooks are for builds that have inlined the only function that is told
// a chunk's size. The size is then the growth of the allocator's count of bytes in
// use, which is the member at the given offset. The allocator holds its lock meanwhile.
func inlinedBFCHooks(offset int) []calls.Hook {
	proof := calls.Proof{Caller: bfcAllocate, Witness: bfc + "8MarkFreeEm", Use: calls.Lowers, Offset: offset}
	self, inUse := calls.Arg(0), calls.At(0, offset)
	return []calls.Hook{
		// This comes first, so that an attach sees the free of every block that it sees.
		{Symbol: bfcFree, Op: calls.PoolFree, Operands: calls.Operands{calls.Address: calls.Arg(1)}},
		{Symbol: bfc + "12FindChunkPtrEimmm", Op: calls.SeekChunk, Proof: proof, Operands: calls.Operands{calls.Handle: self, calls.Total: inUse}},
		{
			Symbol: bfcTrace, Op: calls.TakeChunk, ReportIf: onBFCAllocation, Proof: proof,
			Operands: calls.Operands{calls.Handle: self, calls.Flags: calls.Arg(1), calls.Address: calls.Arg(3), calls.Total: inUse},
		},
	}
}
