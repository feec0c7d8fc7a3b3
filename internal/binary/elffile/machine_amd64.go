package elffile

import "debug/elf"

// Machine is the only architecture whose files Open accepts.
const Machine = elf.EM_X86_64

const (
	machineName = "x86-64"
	// relativeRelocation makes the loader add the file's load address to a value.
	relativeRelocation = uint64(elf.R_X86_64_RELATIVE)
)

// DataRelocations has the types of relocation that occur in the DWARF and the
// unwind tables of an object file.
var DataRelocations = map[uint32]RelocationKind{
	uint32(elf.R_X86_64_32):   {4, false},
	uint32(elf.R_X86_64_64):   {8, false},
	uint32(elf.R_X86_64_PC32): {4, true},
	uint32(elf.R_X86_64_PC64): {8, true},
}
