package stacks

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/allocators"
)

// role is what a native frame is to the user.
type role uint8

const (
	// shown frames are the user's, or name something that they know.
	shown role = iota
	// generated frames have no name. Under Python or an op they are glue, but under Julia the user's code.
	generated
	// system frames start processes and threads and glue languages together.
	// They are hidden in a stack that has a script's frames or an op's name.
	system
	// framework frames are hidden unless only system frames would be left.
	framework
	// hidden frames are the insides of an interpreter or an allocator.
	hidden
)

// pattern matches a frame by its file and its function. A nil part matches all.
type pattern struct{ file, function *regexp.Regexp }

func inFile(expression string) pattern { return pattern{file: regexp.MustCompile(expression)} }
func named(expression string) pattern  { return pattern{function: regexp.MustCompile(expression)} }

func both(file, function string) pattern {
	return pattern{regexp.MustCompile(file), regexp.MustCompile(function)}
}

func (p pattern) matches(file, function string) bool {
	return (p.file == nil || p.file.MatchString(file)) && (p.function == nil || p.function.MatchString(function))
}

// autogradNode is the function that runs one op of PyTorch's backward pass.
var autogradNode = regexp.MustCompile(
	`^torch::autograd::(?:generated::(\w+)|(AccumulateGrad|CopySlices|CopyBackwards|PyNode)|CppNode<(.*)>)::apply$`)

// roleRule gives a role to the frames that match. file is the path of a program or library.
type roleRule struct {
	pattern
	role role
}

// roles is read from the top.
var roles = slices.Concat([]roleRule{
	{pattern{function: autogradNode}, shown},
	{named(`^torch::(autograd::Engine::thread_main$|nn::\w+::forward$|optim::\w+::step$)`), shown},
}, allocatorRoles(), []roleRule{
	{inFile(`/(libjulia(-internal|-codegen)?(-debug)?\.so|bin/julia(-debug)?$)`), hidden},

	{inFile(`/(libtorch[^/]*|libshm|libcaffe2[^/]*|torch/_C[^/]*)\.so`), framework},
	{inFile(`/(libtensorflow[^/]*\.so|(site|dist)-packages/(tensorflow|jaxlib|jax_plugins)/)`), framework},
	{inFile(`/libmxnet\.so`), framework},
	{named(`^(at|c10|torch::autograd)::`), framework},
	// Only the entry points of NVIDIA's libraries have names.
	{both(`/lib(cublas|cudnn|cufft|curand|cusolver|cusparse|nccl)[^/]*$`, `\+0x[0-9a-f]+$`), framework},

	{inFile(`/(libc|libc-2[.\d]+|libpthread[-.\d]*|libdl[-.\d]*|libstdc\+\+|libffi|ld-[^/]*)\.so`), system},
	{inFile(`/lib-dynload/|/numpy/_?core/`), system},
})

func allocatorRoles() (rules []roleRule) {
	for _, d := range allocators.Known() {
		for _, p := range []pattern{{file: d.HiddenFiles}, {function: d.HiddenFunctions}} {
			if p != (pattern{}) {
				rules = append(rules, roleRule{p, hidden})
			}
		}
	}
	return rules
}

func roleOf(l *Location, frame Frame) role {
	if l.Wrapper {
		return hidden
	}
	if l.File == nil && frame.Function == GeneratedCode {
		return generated
	}
	if l.Language != Native || l.File == nil {
		return shown
	}
	if l.File.IsPython && isInterpreter(l.File, frame) {
		return hidden
	}
	for _, r := range roles {
		if r.matches(l.File.Path, frame.Function) {
			return r.role
		}
	}
	return shown
}

// inShim finds the frames of another vramprof's shim, which wraps hooked calls.
func inShim(l *Location) bool {
	return l.File != nil && strings.Contains(filepath.Base(l.File.Path), ShimPrefix)
}

var (
	pythonFile     = regexp.MustCompile(`/(lib)?python[^/]*$`)
	pythonFunction = regexp.MustCompile(`^(_?Py|_TAIL_CALL_)`)
)

// isInterpreter spares the rest of a program that has Python linked into it.
func isInterpreter(file *File, frame Frame) bool {
	return pythonFile.MatchString(file.Path) || pythonFunction.MatchString(frame.Function)
}
