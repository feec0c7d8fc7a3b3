// Package tensors finds what holds the tensors of a Python program. It knows how each framework gets from its
// Python objects to GPU memory, and package heap does the walk.
package tensors

import (
	"context"
	"regexp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/pyobject"
	"github.com/vramprof/vramprof/internal/target/space"
)

// framework is one whose tensors can be read.
type framework struct {
	// files matches the path of a library that a process has mapped if it uses the framework.
	files *regexp.Regexp
	// start prepares for one walk.
	start func(*process) heap.Framework
}

var frameworks = []framework{
	{regexp.MustCompile(`/libtorch_python\.so`), startTorch},
	{regexp.MustCompile(`/cupy/cuda/memory\.[^/]*so$`), startCuPy},
	{regexp.MustCompile(jaxFiles), startJAX},
	{regexp.MustCompile(tensorflowFiles), startTensorFlow},
	{regexp.MustCompile(tensorflowFiles + "|" + jaxFiles), startKeras},
}

// claims gives a kind to Python classes and their subclasses.
type claims []struct {
	class string
	kind  *heap.Kind
}

func (c claims) claim(t *pyobject.Type) *heap.Kind {
	for _, row := range c {
		if t.Is(row.class) {
			return row.kind
		}
	}
	return nil
}

// IsFramework reports whether a library belongs to a framework whose tensors can be read.
func IsFramework(path string) bool {
	return slices.ContainsFunc(frameworks, func(f framework) bool { return f.files.MatchString(path) })
}

// process is what the frameworks share during one walk.
type process struct {
	heap.Process
	heap.Options
	// These never change while the libraries stay loaded.
	classes map[uint64]*class
	fits    []*fit
	// elements counts what was read from C++ containers.
	elements int
}

// memory reads a process's Python and C++ objects. It may hold anything, and what cannot be read is zero.
type memory struct {
	*pyobject.Reader
	process *process
}

// through returns the memory as a visit's or a graph's reader sees it.
func (p *process) through(objects *pyobject.Reader) memory { return memory{objects, p} }

// Read finds what holds each tensor of a process. An error completes a sentence about the process, and is
// heap.ErrNoPython if it does not run Python. A process with no known framework gets a partial result
// without tensors.
func Read(ctx context.Context, target heap.Process, options heap.Options) (*holders.Heap, error) {
	p := &process{Process: target, Options: options, classes: map[uint64]*class{}}
	var used []heap.Framework
	for _, f := range frameworks {
		if target.Space.Any(func(m *space.Mapping) bool { return f.files.MatchString(m.Path) }) {
			used = append(used, f.start(p))
		}
	}
	if len(used) == 0 && !options.Containers && target.Python.Layout != nil {
		return &holders.Heap{Partial: true}, nil
	}
	found, err := heap.Read(ctx, target, options, used...)
	if err != nil {
		return nil, err
	}
	found.Partial = found.Partial || len(used) == 0
	markPastKeyValues(found)
	return p.judge(found)
}
