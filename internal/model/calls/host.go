package calls

import "strings"

// The functions that hand out host memory. In these rows, Width is a number of elements, and Handle is a block
// that the call frees.
var mallocRows = []Hook{
	{Symbol: "malloc", Op: HostAlloc, Operands: Operands{Address: Arg(Result), Size: Arg(0)}},
	{Symbol: "valloc pvalloc mallocx", Op: HostAllocAround, Operands: Operands{Address: Arg(Result), Size: Arg(0)}},
	{Symbol: "calloc", Op: HostAllocAround, Operands: Operands{Address: Arg(Result), Size: Arg(1), Width: Arg(0)}},
	{Symbol: "realloc rallocx", Op: HostAllocAround, Operands: Operands{Address: Arg(Result), Size: Arg(1), Handle: Arg(0)}},
	{Symbol: "memalign aligned_alloc", Op: HostAllocAround, Operands: Operands{Address: Arg(Result), Size: Arg(1)}},
	{Symbol: "posix_memalign", Op: HostAllocAround, Operands: Operands{Address: out(0), Size: Arg(2)}},

	// These are the forms of operator new.
	{Symbol: "_Znwm _Znam", Op: HostNew, Substitute: plainNew, Operands: Operands{Address: Arg(Result), Size: Arg(0)}},
	{Symbol: plainNew + " _ZnamRKSt9nothrow_t", Op: HostNew, Substitute: plainNew, Operands: Operands{Address: Arg(Result), Size: Arg(0)}},
	{Symbol: "_ZnwmSt11align_val_t _ZnamSt11align_val_t", Op: HostNew, Substitute: alignedNew, Operands: Operands{Address: Arg(Result), Size: Arg(0)}},
	{Symbol: alignedNew + " _ZnamSt11align_val_tRKSt9nothrow_t", Op: HostNew, Substitute: alignedNew, Operands: Operands{Address: Arg(Result), Size: Arg(0)}},

	{Symbol: "free cfree free_sized free_aligned_sized dallocx sdallocx " + deletes("_ZdlPv") + deletes("_ZdaPv"), Op: HostFree, Operands: Operands{Address: Arg(0)}},

	// Format is the protection.
	{Symbol: "mmap mmap64", Op: HostMap, Operands: Operands{Address: Arg(Result), Size: Arg(1), Format: IntArg(2), Flags: IntArg(3)}},
	{Symbol: "munmap", Op: HostUnmap, Operands: Operands{Address: Arg(0), Size: Arg(1)}},
	// Height is the old size.
	{Symbol: "mremap", Op: HostRemap, Operands: Operands{Address: Arg(Result), Size: Arg(2), Height: Arg(1), Handle: Arg(0)}},
}

// These two forms of operator new never throw.
const plainNew, alignedNew = "_ZnwmRKSt9nothrow_t", "_ZnwmSt11align_val_tRKSt9nothrow_t"

// deletes returns the names of all forms of one operator delete.
func deletes(stem string) (names string) {
	for _, parameters := range []string{"", "m", "RKSt9nothrow_t", "St11align_val_t", "mSt11align_val_t", "St11align_val_tRKSt9nothrow_t"} {
		names += stem + parameters + " "
	}
	return names
}

// Julia's compiled code calls the first row's functions, and its runtime calls those of the second.
var juliaRows = []Hook{
	{
		Symbol: "ijl_gc_small_alloc ijl_gc_pool_alloc ijl_gc_pool_alloc_instrumented jl_gc_pool_alloc_noinline jl_gc_small_alloc_noinline",
		Op:     NewCell, Operands: Operands{Address: Arg(Result), Size: IntArg(2)},
	},
	{Symbol: "jl_gc_alloc jl_gc_alloc_", Op: NewObject, Operands: Operands{Address: Arg(Result), Size: Arg(1)}},
	// Other threads stay stopped until it has returned. The shim sets the two values itself.
	{Symbol: "_jl_gc_collect", Op: Collect, Operands: Operands{Address: Arg(0), Flags: Arg(1)}},
}

// withAliases is like Expand, but gives the names in a Symbol one row, because the table has room for only 256.
func withAliases(library Library, rows []Hook) (table []Hook) {
	for _, row := range rows {
		names := strings.Fields(row.Symbol)
		row.Library, row.Symbol, row.Aliases = library, names[0], names[1:]
		table = append(table, row)
	}
	return table
}

// SamplesAllocations reports whether a function of host memory hands out blocks or objects.
func (op Op) SamplesAllocations() bool {
	return op == HostAlloc || op == HostAllocAround || op == HostNew || op == NewCell || op == NewObject
}
