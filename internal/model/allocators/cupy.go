package allocators

import (
	"regexp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// CuPy is its memory pool.
var CuPy = register(Descriptor{
	Name:        "CuPy",
	HiddenFiles: regexp.MustCompile(`/cupy(_backends)?/`),
	Frameworks: []Framework{{
		Name: "CuPy", Packages: []string{"cupy"}, Files: regexp.MustCompile(`/cupy/cuda/memory\.[^/]*so$`),
		Schemes:   [][]calls.Op{{calls.PoolAlloc, calls.PoolFree}},
		Stems:     []string{"_4cupy_4cuda_6memory_"},
		Variables: []Variable{{Name: "CUPY_GPU_MEMORY_LIMIT", ReadAt: FirstArena}},
		// A Python object's header has 16 bytes, or 32 in a free-threaded build.
		Hooks: slices.Concat(cupyHooks(16), cupyHooks(32), []calls.Hook{
			{Symbol: "_4cupy_4cuda_6memory_22SingleDeviceMemoryPool__try_malloc", Partial: true, Op: calls.Grow},
		}),
	}},
})

// cupyHooks are for Python objects whose header has the given size. Cython returns
// errors as values and throws nothing, so a return is safe to watch.
func cupyHooks(header int) []calls.Hook {
	// A MemoryPointer has a table of methods before its address, and a BaseMemory has none.
	pointer := header + 8
	return []calls.Hook{
		{
			Symbol: "_ZL47__pyx_f_4cupy_4cuda_6memory_12PooledMemory_freeP42__pyx_obj_4cupy_4cuda_6memory_PooledMemoryi",
			Op:     calls.PoolFree, Operands: calls.Operands{calls.Address: calls.At(0, header)}, Clones: true,
			Proof: calls.Proof{Witness: "_ZL50__pyx_getprop_4cupy_4cuda_6memory_10BaseMemory_ptrP7_objectPv", Use: calls.Loads, Offset: header},
		},
		{
			// The result is a MemoryPointer, or null after an error.
			Symbol: "_ZL60__pyx_f_4cupy_4cuda_6memory_22SingleDeviceMemoryPool__mallocP52__pyx_obj_4cupy_4cuda_6memory_SingleDeviceMemoryPoolm",
			Op:     calls.PoolAlloc, Operands: calls.Operands{calls.Address: calls.At(calls.Result, pointer), calls.Size: calls.Arg(1)},
			Proof: calls.Proof{Witness: "_ZL53__pyx_getprop_4cupy_4cuda_6memory_13MemoryPointer_ptrP7_objectPv", Use: calls.Loads, Offset: pointer},
		},
	}
}
