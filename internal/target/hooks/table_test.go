package hooks

import (
	"slices"
	"strings"
	"testing"

	"github.com/ianlancetaylor/demangle"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
)

// Resolve takes the first row that matches a name and whose proof holds.
func TestNoRowHidesAnother(t *testing.T) {
	for i, h := range Table {
		first := slices.IndexFunc(Table, func(other calls.Hook) bool {
			return other.Library == h.Library && other.Matches(h.Symbol) && other.Proof.Offset == h.Proof.Offset
		})
		if first != i {
			t.Errorf("%s in row %d is taken for row %d", h.Symbol, i, first)
		}
	}
}

// A search finds only the names that have a stem.
func TestStemsFindEveryName(t *testing.T) {
	for _, h := range Table {
		f := allocators.FrameworkOf(h.Library)
		for _, name := range []string{h.Symbol, h.Proof.Caller, h.Proof.Witness} {
			if f != nil && name != "" && !slices.ContainsFunc(f.Stems, func(stem string) bool { return strings.Contains(name, stem) }) {
				t.Errorf("no stem of %s finds %s", f.Name, name)
			}
		}
	}
}

// mayThrow takes every function with a mangled name for C++, except those that Cython writes.
// Those return their errors as values.
func mayThrow(symbol string) bool {
	name, err := demangle.ToString(symbol, demangle.NoParams)
	return err == nil && !strings.HasPrefix(name, "__pyx_f_")
}

// An exception through a watched return aborts the program. A row that has only
// a part of a name could match any function.
func TestNoReturnOfCxxIsWatched(t *testing.T) {
	isUnsafe := func(h calls.Hook) bool { return h.When()&calls.AtReturn != 0 && (h.Partial || mayThrow(h.Symbol)) }
	for _, h := range Table {
		if isUnsafe(h) {
			t.Errorf("%s is watched at its return, but it may throw", h.Symbol)
		}
	}
	for _, h := range []calls.Hook{
		{Symbol: "_ZN5mxnet7storage4Pool5AllocEm"}, {Symbol: "_Z10pool_allocm"}, {Symbol: "_ZL10pool_allocm"},
		{Symbol: "_ZN4Pool5AllocEP12__pyx_f_node"}, {Symbol: "4Pool5Alloc", Partial: true},
	} {
		if h.Op = calls.PoolAlloc; !isUnsafe(h) {
			t.Errorf("a return probe on %s would not be noticed", h.Symbol)
		}
	}
}

func TestEveryDescriptorIsWhole(t *testing.T) {
	if count := len(allocators.Known()); count > allocators.MaxKnown {
		t.Errorf("there are %d allocators, so raise MaxKnown", count)
	}
	for _, f := range allocators.Frameworks {
		if allocators.Named(f.Allocator.Name()) != f.Allocator {
			t.Errorf("two allocators are named %s", f.Allocator.Name())
		}
		for _, op := range slices.Concat(f.Schemes...) {
			if !slices.ContainsFunc(f.Hooks, func(h calls.Hook) bool { return h.Op == op }) {
				t.Errorf("%s has no hook for operation %d of its schemes", f.Name, op)
			}
		}
	}
}
