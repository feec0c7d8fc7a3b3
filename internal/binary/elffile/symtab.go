package elffile

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
)

// maxSymbols is more than ten times what the largest frameworks have.
const maxSymbols = 1 << 25

// SymbolTable is .symtab or .dynsym, with its strings.
type SymbolTable struct {
	entries, names *io.SectionReader
	dynamic        bool
}

// Entry is a defined symbol whose name has not been read.
type Entry struct {
	Address, Size uint64
	NameOffset    uint32
	Type          elf.SymType
	Bind          elf.SymBind
	Exported      bool
}

// SymbolTables returns those that the file has, .dynsym first.
func (f *File) SymbolTables() []SymbolTable {
	tables := f.dynamicTable()
	if t, ok := f.sectionTable(elf.SHT_SYMTAB); ok {
		tables = append(tables, t)
	}
	return tables
}

// dynamicTable returns one table or none.
func (f *File) dynamicTable() []SymbolTable {
	if t, ok := f.sectionTable(elf.SHT_DYNSYM); ok {
		return []SymbolTable{t}
	}
	address, ok := f.dynamic()[elf.DT_SYMTAB]
	if !ok {
		return nil
	}
	entries := f.At(address, f.dynamicSymbolCount()*elf.Sym64Size)
	return []SymbolTable{{entries: entries, names: f.dynamicStrings(), dynamic: true}}
}

func (f *File) sectionTable(kind elf.SectionType) (SymbolTable, bool) {
	sections := f.sections()
	for _, s := range sections {
		if s.Type == kind && int(s.link) < len(sections) {
			return SymbolTable{entries: s.Data, names: sections[s.link].Data, dynamic: kind == elf.SHT_DYNSYM}, true
		}
	}
	return SymbolTable{}, false
}

// Each streams the table's defined symbols to visit, until that returns false.
// Symbols that stand for no place in memory (source files, sections, absolute
// values) are left out.
func (t SymbolTable) Each(visit func(Entry) bool) error {
	count := t.entries.Size() / elf.Sym64Size
	if count > maxSymbols {
		return fmt.Errorf("symbol table has %d entries, more than the limit of %d", count, maxSymbols)
	}
	c := NewCursor(t.entries, LargeWindow)
	for range count {
		raw := c.Bytes(elf.Sym64Size)
		if raw == nil {
			return fmt.Errorf("cannot read the symbol table: %w", c.Err())
		}
		section := elf.SectionIndex(binary.LittleEndian.Uint16(raw[6:]))
		kind, bind := elf.ST_TYPE(raw[4]), elf.ST_BIND(raw[4])
		if section == elf.SHN_UNDEF || section == elf.SHN_ABS || kind == elf.STT_FILE || kind == elf.STT_SECTION {
			continue
		}
		entry := Entry{
			Address:    binary.LittleEndian.Uint64(raw[8:]),
			Size:       binary.LittleEndian.Uint64(raw[16:]),
			NameOffset: binary.LittleEndian.Uint32(raw),
			Type:       kind,
			Bind:       bind,
			Exported:   t.dynamic && bind != elf.STB_LOCAL,
		}
		if !visit(entry) {
			break
		}
	}
	return nil
}

// Name reads an entry's name, without any @version. It is "" if it cannot be read.
func (t SymbolTable) Name(e Entry) string {
	name := NewCursor(t.names, SmallWindow).StringAt(uint64(e.NameOffset))
	name, _, _ = strings.Cut(name, "@")
	return name
}
