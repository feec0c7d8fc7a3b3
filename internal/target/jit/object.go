package jit

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/symbols"
	"github.com/vramprof/vramprof/internal/binary/unwind"
)

// A registered object is relocatable ELF in which the compiler has filled in
// only the address of each section. It holds a function or a few.
const (
	maxObjectBytes = 64 << 20
	maxSections    = 256
)

var le = binary.LittleEndian

// span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) holds(address uint64) bool { return s.start <= address && address < s.end }
func (s span) overlaps(o span) bool      { return s.start < o.end && o.start < s.end }

// readSections returns nil for anything but a relocatable object.
func readSections(object io.ReaderAt) []elf.Section64 {
	var h elf.Header64
	if !readStruct(object, 0, &h) || !bytes.HasPrefix(h.Ident[:], []byte(elf.ELFMAG)) || elf.Type(h.Type) != elf.ET_REL ||
		int(h.Shentsize) != binary.Size(elf.Section64{}) || h.Shnum > maxSections || h.Shoff > maxObjectBytes {
		return nil
	}
	sections := make([]elf.Section64, h.Shnum)
	if !readStruct(object, h.Shoff, sections) {
		return nil
	}
	return sections
}

// codeSpans returns where an object's code was loaded.
func codeSpans(sections []elf.Section64) (spans []span) {
	for _, s := range sections {
		if elf.SectionFlag(s.Flags)&elf.SHF_EXECINSTR != 0 && s.Addr != 0 && s.Addr+s.Size > s.Addr {
			spans = append(spans, span{s.Addr, s.Addr + s.Size})
		}
	}
	return spans
}

// describe names an address in an object that Julia registered, and gives its
// unwind rule. It changes the image.
func describe(image []byte, address uint64) (Code, unwind.Rule) {
	link(image)
	file, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
	if err != nil {
		return Code{}, unwind.Rule{}
	}
	table := symbols.New(file, "", nil)
	defer table.Close()
	frames := table.Lookup([]uint64{address})[0]
	// Julia never frees its code. Other users of its LLVM may, and nothing
	// would tell us, so their code stays unnamed.
	kind := nameJulia(frames, func(name string) string { return name })
	if kind == Other {
		return Code{}, unwind.Rule{}
	}
	return newCode(frames, kind), unwind.NewTable(file).Rule(address)
}

// link makes an object's symbols, DWARF and unwind tables hold the addresses
// that its code runs at.
func link(image []byte) {
	sections := readSections(bytes.NewReader(image))
	contents := func(index uint32) []byte {
		if int(index) >= len(sections) {
			return nil
		}
		rest := image[min(sections[index].Off, uint64(len(image))):]
		return rest[:min(sections[index].Size, uint64(len(rest)))]
	}
	var symbolTable []byte
	if i := slices.IndexFunc(sections, func(s elf.Section64) bool { return elf.SectionType(s.Type) == elf.SHT_SYMTAB }); i >= 0 {
		symbolTable = contents(uint32(i))
	}
	placeSymbols(symbolTable, sections)
	// Only sections that overlap could add up to more than the image.
	budget := len(image)
	for i, s := range sections {
		if elf.SectionType(s.Type) != elf.SHT_RELA || int(s.Info) >= len(sections) { //nolint:misspell // ELF spells it so
			continue
		}
		relocations := contents(uint32(i))
		if budget -= len(relocations); budget < 0 {
			return
		}
		relocate(contents(s.Info), sections[s.Info].Addr, relocations, symbolTable)
	}
}

// Offsets in elf.Sym64 and elf.Rela64.
const (
	symbolSection, symbolValue     = 6, 8
	relaInfo, relaAddend, relaSize = 8, 16, 24
)

func placeSymbols(table []byte, sections []elf.Section64) {
	for ; len(table) >= elf.Sym64Size; table = table[elf.Sym64Size:] {
		if index := int(le.Uint16(table[symbolSection:])); index < len(sections) {
			le.PutUint64(table[symbolValue:], le.Uint64(table[symbolValue:])+sections[index].Addr)
		}
	}
}

func relocate(section []byte, address uint64, relocations, symbolTable []byte) {
	for ; len(relocations) >= relaSize; relocations = relocations[relaSize:] {
		offset, info := le.Uint64(relocations), le.Uint64(relocations[relaInfo:])
		how, supported := elffile.DataRelocations[elf.R_TYPE64(info)]
		symbol := uint64(elf.R_SYM64(info)) * elf.Sym64Size
		if !supported || symbol+elf.Sym64Size > uint64(len(symbolTable)) ||
			offset > uint64(len(section)) || uint64(len(section))-offset < how.Bytes {
			continue
		}
		value := le.Uint64(symbolTable[symbol+symbolValue:]) + le.Uint64(relocations[relaAddend:])
		if how.Relative {
			value -= address + offset
		}
		var word [8]byte
		le.PutUint64(word[:], value)
		copy(section[offset:], word[:how.Bytes])
	}
}
