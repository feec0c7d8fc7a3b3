package elffile

import "debug/elf"

// Bias returns what the loader added to the file's addresses, given one
// executable mapping of it. ok is false if the mapping holds none of its code.
func (f *File) Bias(start, end, offset uint64) (bias uint64, ok bool) {
	for _, s := range f.segments {
		isCode := elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_X != 0
		if isCode && s.Off < offset+(end-start) && offset < s.Off+s.Filesz {
			return start - offset + s.Off - s.Vaddr, true
		}
	}
	return 0, false
}

// IsProgram tells a program from a library. Old linkers give libraries an entry
// point too, and the C library has an interpreter.
func (f *File) IsProgram() bool {
	return elf.Type(f.header.Type) == elf.ET_EXEC || f.dynamic()[elf.DT_FLAGS_1]&uint64(elf.DF_1_PIE) != 0 ||
		f.Interpreter() != "" && f.Soname() == ""
}
