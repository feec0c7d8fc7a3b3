package hooks

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
)

// Scheme returns the best way to follow a framework's blocks with the given sites, or nil.
func Scheme(f *allocators.Framework, sites []Site) []calls.Op {
	for _, scheme := range f.Schemes {
		if !slices.ContainsFunc(scheme, func(op calls.Op) bool { return !Watches(sites, op) }) {
			return scheme
		}
	}
	return nil
}

// keepScheme leaves out the usable hooks for blocks that are not part of the best
// complete scheme. An incomplete scheme would count blocks but never their frees.
func keepScheme(f *allocators.Framework, sites []Site) []Site {
	scheme := Scheme(f, sites)
	return slices.DeleteFunc(sites, func(s Site) bool {
		op := s.Hook().Op
		return s.IsWatched() && !op.IsExtra() && !slices.Contains(scheme, op)
	})
}

// SeesFailures reports whether a framework's sites report when its allocator runs out of memory.
func SeesFailures(sites []Site) bool {
	return Watches(sites, calls.ReportOOM) || Watches(sites, calls.PoolAlloc)
}
