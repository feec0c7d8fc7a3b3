package allocators

import (
	"regexp"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// Framework is a library that has a copy of an allocator, and the way to hook that copy.
type Framework struct {
	Name string
	// Packages are the Python packages that it is installed as.
	Packages []string
	// Files matches the paths of the files that hold the allocator. Only these are
	// searched, because the program waits for each search and such libraries are huge.
	Files *regexp.Regexp
	// InPrograms says that a program may have the allocator linked in.
	InPrograms bool
	// OwnLibraries says that Files hold little but the allocator, and that its hooks are
	// called from another of those files. CUDA memory that they allocate is then an arena,
	// even in a build that has no name for the function that makes arenas.
	OwnLibraries bool

	// Hooks has its functions. A mangled name spells out the parameters, so a function whose
	// signature has changed matches no row. A C++ function must not be watched at its return,
	// because an exception through a return probe aborts the program.
	Hooks []calls.Hook
	// Stems are parts of names. Each name in Hooks must contain one. Each stem costs a pass over a file's names.
	Stems []string
	// Schemes are the ways to follow its blocks, the best first. Each needs a hook for all
	// of its operations. Without a scheme, vramprof cannot see into the pool.
	Schemes [][]calls.Op

	// Variables are the environment variables that change how it allocates.
	Variables []Variable

	// register sets these.
	Allocator ID
	Library   calls.Library
}

// Frameworks lists those of all known allocators.
var Frameworks []*Framework

// FrameworkOf returns nil for a library that is not a framework.
func FrameworkOf(l calls.Library) *Framework {
	if !l.IsFramework() {
		return nil
	}
	return Frameworks[l-calls.FirstFramework]
}

// FrameworkIn returns the framework whose allocator is in a file, or nil.
func FrameworkIn(path string) *Framework {
	for _, f := range Frameworks {
		if f.Files.MatchString(path) {
			return f
		}
	}
	return nil
}
