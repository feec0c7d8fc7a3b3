package hooks

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/model/calls"
)

// hostSearches leaves out the small allocator of an older loader, and those of sanitizers, which inspect their callers.
func hostSearches(file *elffile.File, baseName string) (all []search) {
	if file.MayExport("malloc") && !strings.HasPrefix(baseName, "ld-") && !hasAnyPrefix(baseName, []string{"libasan", "libtsan", "liblsan"}) {
		all = append(all, search{library: calls.Malloc, find: file.Exports})
	}
	if strings.HasPrefix(baseName, "libjulia-internal") {
		all = append(all, search{library: calls.Julia, find: file.Symbols})
	}
	return all
}

// keepSampled returns the sites with which each allocation of a file's heap counts once, and each release is seen.
func (in inspection) keepSampled(sites []Site) []Site {
	if !Watches(sites, calls.Collect) && (!Watches(sites, calls.HostAlloc) || !Watches(sites, calls.HostFree)) {
		return nil
	}
	all := slices.Clone(sites)
	callsAnother := func(s Site, test func(calls.Op) bool) bool {
		return slices.ContainsFunc(all, func(other Site) bool {
			return test(other.Hook().Op) && other.Address != s.Address && in.calls(elffile.Symbol{Address: s.Address, Size: s.Size}, other.Address)
		})
	}
	return slices.DeleteFunc(sites, func(s Site) bool {
		switch s.Hook().Op {
		case calls.HostNew, calls.NewObject: // an operator new that calls malloc is counted there
			return callsAnother(s, calls.Op.SamplesAllocations)
		case calls.HostFree: // one that only jumps to free is too short to be patched
			_, onlyJumps := prologue.TailJump(in.code(s.Address, s.Size))
			return onlyJumps && callsAnother(s, func(op calls.Op) bool { return op == calls.HostFree })
		default:
			return false
		}
	})
}
