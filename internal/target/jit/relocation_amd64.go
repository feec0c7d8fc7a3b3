package jit

import "debug/elf"

// relocationKinds are those that occur in DWARF and in unwind tables.
var relocationKinds = map[uint32]struct {
	bytes    uint64
	relative bool
}{
	uint32(elf.R_X86_64_32):   {4, false},
	uint32(elf.R_X86_64_64):   {8, false},
	uint32(elf.R_X86_64_PC32): {4, true},
	uint32(elf.R_X86_64_PC64): {8, true},
}
