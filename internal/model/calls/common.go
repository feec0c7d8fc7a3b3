package calls

import (
	"slices"
	"strings"
)

// Common has the functions that belong to no allocator of a framework.
var Common = slices.Concat(
	Expand(Driver, driverRows),
	Expand(Runtime, runtimeRows),
	Expand(Loader, []Hook{{Symbol: "_dl_debug_state", Op: Load}}),
	Expand(CLibrary, []Hook{
		{Symbol: "fork _Fork vfork clone posix_spawn posix_spawnp", Op: Fork},
		{Symbol: "execve", Op: Exec, Operands: Operands{Address: Arg(0), Handle: Arg(2)}},
		{Symbol: "execveat fexecve", Op: Exec},
		{Symbol: "exit", Op: BeginExit},
		{Symbol: "_exit", Op: Exit},
	}),
	Expand(Python, []Hook{{Symbol: "Py_FinalizeEx", Op: Finalize}}),
	Expand(Torch, torchRows),
	Expand(NVTX, nvtxRows),
	withAliases(Malloc, mallocRows),
	withAliases(Julia, juliaRows),
)

// Expand makes a row of each name in a Symbol. Names that share a signature
// and a meaning are written together, separated by spaces.
func Expand(library Library, rows []Hook) []Hook {
	var table []Hook
	for _, row := range rows {
		for name := range strings.FieldsSeq(row.Symbol) {
			row.Library, row.Symbol = library, name
			row.PerThread = strings.HasSuffix(name, "_ptsz")
			// Of calls that give memory up, only one that fails needs its stack.
			if row.Op == Free || row.Op == Unmap || row.Op == Unreserve || row.Op == ReleaseHandle {
				row.Operands[Code] = IntArg(Result)
				row.StackIf = Condition{Field: Code, Mask: 1<<32 - 1, Not: true}
			}
			table = append(table, row)
		}
	}
	return table
}
