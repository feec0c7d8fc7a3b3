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

// cudaTraits says how much of a location is CUDA's own code.
type cudaTraits struct {
	isCall bool
	// outside is the position of its first frame that is not CUDA's, or -1.
	outside int
}

func (t *traits) ofCUDA() *cudaTraits {
	if t.cuda == nil {
		t.cuda = &cudaTraits{isCall: isCUDACall(t.Frames[len(t.Frames)-1]), outside: -1}
		if inLibrary := t.File != nil && cudaLibraries.MatchString(filepath.Base(t.File.Path)); !inLibrary && !t.cuda.isCall {
			t.cuda.outside = slices.IndexFunc(t.Frames, func(f Frame) bool { return !isCUDACall(f) && !glue.MatchString(f.Function) })
		}
	}
	return t.cuda
}

// insideCUDA returns how many locations at a stack's leaf end are inside CUDA,
// and how many inlined frames of the next one. Something is always left.
func insideCUDA(path []*traits) (locations, inlined int) {
	// A static runtime's inner functions may have any name, but they are in one
	// file with the call that the program made.
	for i, t := range path {
		if t.File != path[0].File {
			break
		}
		if t.ofCUDA().isCall {
			locations = i
			break
		}
	}
	for ; locations < len(path); locations++ {
		if inlined = path[locations].ofCUDA().outside; inlined >= 0 {
			return locations, inlined
		}
	}
	return max(len(path)-1, 0), 0
}
