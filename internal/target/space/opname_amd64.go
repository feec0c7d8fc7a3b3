package space

import (
	"debug/elf"

	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// OpName returns where the module's thread-local pointer to the running op's
// name is: the link-time address of the module's number, which the loader fills
// in, and the offset in the module's thread-local block. This is the
// model of thread-local storage that compilers use on x86-64.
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
