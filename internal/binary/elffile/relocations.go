package elffile

import (
	"debug/elf"
	"iter"
	"slices"
)

const maxRelocations = 1 << 24

// RelocationKind says how a type of relocation stores its value.
type RelocationKind struct {
	Bytes    uint64
	Relative bool // to the address that the value is stored at
}

// relocations visits a table, which two entries of the dynamic section describe.
func (f *File) relocations(address, size elf.DynTag) iter.Seq[elf.Rela64] {
	return func(yield func(elf.Rela64) bool) {
		c := NewCursor(f.At(f.dynamic()[address], f.dynamic()[size]), LargeWindow)
		for range maxRelocations {
			if r := (elf.Rela64{Off: c.U64(), Info: c.U64(), Addend: int64(c.U64())}); c.Err() != nil || !yield(r) {
				return
			}
		}
	}
}

// Pointer returns the link-time address that is stored at an address, or 0.
func (f *File) Pointer(address uint64) uint64 {
	if value := f.Word(address); value != 0 {
		return value
	}
	// lld leaves the word empty, and keeps the value only in its relocation.
	for r := range f.relocations(elf.DT_RELA, elf.DT_RELASZ) { //nolint:misspell // an ELF term
		if r.Off == address && r.Info == relativeRelocation {
			return uint64(r.Addend)
		}
	}
	return 0
}

// Links reports whether the loader fills any of the slots with the function that this
// file defines at the address.
func (f *File) Links(slots []uint64, address uint64) bool {
	const valueOffset = 8                                                                                   // in a symbol
	for _, table := range [][2]elf.DynTag{{elf.DT_JMPREL, elf.DT_PLTRELSZ}, {elf.DT_RELA, elf.DT_RELASZ}} { //nolint:misspell // an ELF term
		for r := range f.relocations(table[0], table[1]) {
			if symbol := uint64(elf.R_SYM64(r.Info)); symbol != 0 && slices.Contains(slots, r.Off) &&
				f.Word(f.dynamic()[elf.DT_SYMTAB]+symbol*elf.Sym64Size+valueOffset) == address {
				return true
			}
		}
	}
	return false
}
