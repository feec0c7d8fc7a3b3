package hooks

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/elffile"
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
	// An operator new that calls malloc is counted there.
	return slices.DeleteFunc(sites, func(s Site) bool {
		op := s.Hook().Op
		return (op == calls.HostNew || op == calls.NewObject) && slices.ContainsFunc(all, func(other Site) bool {
			return other.Hook().Op.SamplesAllocations() && other.Address != s.Address && in.calls(elffile.Symbol{Address: s.Address, Size: s.Size, Type: elf.STT_FUNC}, other.Address)
		})
	})
}
