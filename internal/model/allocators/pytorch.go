package allocators

import (
	"regexp"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// PyTorch is its caching allocator.
var PyTorch = register(Descriptor{
	Name:            "PyTorch",
	HiddenFiles:     torchFiles,
	HiddenFunctions: regexp.MustCompile(`^(at|c10)::.*Alloc|^at::(detail|native)::_?empty`),
	ReportsDevice:   true,
	Frameworks: []Framework{{
		Name: "PyTorch", Packages: []string{"torch"}, Files: torchFiles, InPrograms: true, OwnLibraries: true,
		Schemes: [][]calls.Op{{calls.ReportBlock}},
		Stems:   []string{"ToProfilerE", torchGrow, "AllocateToPoolEa"},
		Variables: []Variable{
			{Name: "PYTORCH_CUDA_ALLOC_CONF", ReadAt: FirstArena, HasOptions: true},
			{Name: "PYTORCH_ALLOC_CONF", ReadAt: FirstArena, HasOptions: true},
			{Name: "PYTORCH_NO_CUDA_MEMORY_CACHING", ReadAt: FirstArena},
			{Name: "CUBLAS_WORKSPACE_CONFIG", ReadAt: Unseen},
		},
		Hooks: []calls.Hook{
			{
				// Older builds give the totals a signed type.
				Symbol: "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE _ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE",
				Op:     calls.ReportBlock,
				Operands: calls.Operands{
					calls.Address: calls.Arg(0), calls.Size: calls.Arg(1), calls.Total: calls.Arg(2), calls.Device: calls.IntArg(4),
				},
				ReportIf: torchOnCUDA,
				// The size of a free is negative.
				StackIf: calls.Condition{Field: calls.Size, Mask: 1 << 63},
			},
			{
				Symbol:   "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE _ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE",
				Op:       calls.ReportOOM,
				Operands: calls.Operands{calls.Size: calls.Arg(0), calls.Device: calls.IntArg(3)},
				ReportIf: torchOnCUDA,
			},
			{
				// The parameter begins with a Block, in which the stream follows the device.
				Symbol: torchNative + "22" + torchGrow + "ERNS2_12_GLOBAL__N_111AllocParamsEbRKSt10shared_ptrINS_15GatheredContextEERSt11unique_lockISt15recursive_mutexE",
				Op:     calls.GrowFor, Operands: calls.Operands{calls.Stream: calls.At(1, 8)},
			},
			{
				Symbol: torchNative + "22NativeCachingAllocator19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE",
				Op:     calls.EnterPool, Operands: torchPoolID,
			},
			{Symbol: torchNative + "22NativeCachingAllocator17endAllocateToPoolEaSt4pairIyyE", Op: calls.LeavePool, Operands: torchPoolID},
			{Symbol: torchGrow, Partial: true, Op: calls.Grow},
		},
	}},
})

const (
	torchNative = "_ZN3c104cuda20CUDACachingAllocator6Native"
	torchGrow   = "DeviceCachingAllocator11alloc_block"
)

var (
	torchFiles = regexp.MustCompile(`/libc10(_cuda)?\.so`)
	// The CPU allocator calls the same functions. The low byte of a c10::Device is its type, and 1 is CUDA.
	torchOnCUDA = calls.Condition{Field: calls.Device, Mask: 0xff, Value: 1}
	// A pool's ID is a pair, which takes the two registers after the allocator and the device.
	torchPoolID = calls.Operands{calls.Handle: calls.Arg(2), calls.Address: calls.Arg(3)}
)
