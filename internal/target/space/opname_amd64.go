package space

import (
	"debug/elf"
	"slices"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// OpNamePlace says where a module's thread-local variable for the running op's name is. This is the
// model of thread-local storage that compilers use on x86-64.
type OpNamePlace struct {
	// NumberAt is the link-time address of the module's number, which the loader fills in. It is 0 if the
	// module has no such variable.
	NumberAt uint64
	// Offset is in the module's thread-local block.
	Offset      uint64
	StringBytes int
}

// OpName finds the variable in the module's symbols.
func (m *Module) OpName() OpNamePlace {
	if m.Framework() == nil {
		return OpNamePlace{}
	}
	rows := allocators.OpNameVariables[m.Framework().Name]
	var names []string
	for _, row := range rows {
		names = append(names, row.Symbol, row.Accessor, row.Constructor)
	}
	symbols, _ := m.ELF.Symbols(slices.DeleteFunc(names, func(name string) bool { return name == "" })...)
	named := map[string]elffile.Symbol{}
	for _, s := range symbols {
		named[s.Name] = s
	}
	for _, row := range rows {
		variable, accessor := named[row.Symbol], named[row.Accessor]
		if variable.Type != elf.STT_TLS || variable.Size != row.Size || named[row.Constructor].Name != row.Constructor {
			continue
		}
		code, _ := m.Code(hooks.Site{Address: accessor.Address, Size: accessor.Size}, prologue.Window)
		if distance, found := prologue.ThreadLocalIndex(code); found {
			return OpNamePlace{accessor.Address + uint64(distance), variable.Address + row.Offset, row.StringBytes}
		}
	}
	return OpNamePlace{}
}
