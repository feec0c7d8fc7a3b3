package space

import (
	"debug/elf"

	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

func (m *Module) findSites() ([]hooks.Site, error) {
	sites, err := hooks.Resolve(m.ELF, m.Path)
	for i, site := range sites {
		// From 3.13 Py_FinalizeEx only leads on to a function that Python's own
		// main calls directly. No operand is lost by hooking that one.
		if site.Hook().Op != calls.Finalize {
			continue
		}
		code, _ := m.Code(site, prologue.Window)
		if distance, isThunk := prologue.TailJump(code); isThunk {
			target := site.Address + uint64(distance)
			if end, ok := m.Rules.End(target); ok {
				sites[i].Address, sites[i].Size = target, end-target
			}
		}
	}
	if m.File != nil && len(sites) == 0 && !m.ELF.IsProgram() {
		m.File.spare()
	}
	return sites, err
}

// OpName returns where the module's thread-local pointer to the running op's
// name is: the link-time address of the module's number, which the loader fills
// in, and the offset in the module's thread-local block.
func (m *Module) OpName() (numberAt, offset uint64, ok bool) {
	accessors, _ := m.ELF.Exports(allocators.OpNameAccessor)
	if len(accessors) != 1 {
		return 0, 0, false
	}
	code, _ := m.Code(hooks.Site{Address: accessors[0].Address, Size: accessors[0].Size}, prologue.Window)
	distance, found := prologue.ThreadLocalIndex(code)
	variables, _ := m.ELF.Symbols(allocators.OpNameVariable)
	if !found || len(variables) != 1 || variables[0].Type != elf.STT_TLS {
		return 0, 0, false
	}
	offset, ok = allocators.OpNameOffsets[variables[0].Size]
	return accessors[0].Address + uint64(distance), variables[0].Address + offset, ok
}
