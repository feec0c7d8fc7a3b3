package stacks

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/calls"
)

var (
	cudaFunctions = func() map[string]bool {
		names := map[string]bool{}
		for _, hook := range calls.Common {
			names[hook.Symbol] = hook.Library == calls.Runtime || hook.Library == calls.Driver
		}
		return names
	}()
	cudaLibraries = regexp.MustCompile(`^lib(cuda|cudart)(-[0-9a-f]+)?\.so`)
	// glue is the static runtime's insides, and what cgo puts between Go and C.
	glue = regexp.MustCompile(`^(libcudart_static_|__cudart\d|_cgo_[0-9a-f]+_C2?func_cu|runtime\.(asm)?cgocall(\.abi0)?$)|\._C2?func_cu(da)?[A-Z]`)
)

// isCUDACall also matches the header's C++ wrappers, such as cudaMalloc<float>.
func isCUDACall(frame Frame) bool {
	name, _, _ := strings.Cut(frame.Function, "<")
	return cudaFunctions[name]
}

// insideCUDA returns how many locations at a stack's leaf end are inside CUDA,
// and how many inlined frames of the next one. Something is always left.
func insideCUDA(stack []*Location) (locations, inlined int) {
	// A static runtime's inner functions may have any name, but they are in one
	// file with the call that the program made.
	for i, location := range stack {
		if location.File != stack[0].File {
			break
		}
		if isCUDACall(location.Frames[len(location.Frames)-1]) {
			locations = i
			break
		}
	}
	for ; locations < len(stack); locations++ {
		location := stack[locations]
		inLibrary := location.File != nil && cudaLibraries.MatchString(filepath.Base(location.File.Path))
		if inLibrary || isCUDACall(location.Frames[len(location.Frames)-1]) {
			continue
		}
		inlined = slices.IndexFunc(location.Frames, func(f Frame) bool {
			return !isCUDACall(f) && !glue.MatchString(f.Function)
		})
		if inlined >= 0 {
			return locations, inlined
		}
	}
	return max(len(stack)-1, 0), 0
}
