package elffile

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"io"
)

// A linked file has a few dozen sections, with short names.
const (
	maxSections    = 1 << 14
	maxSectionName = 64
	maxNoteBytes   = 64 << 10
)

// Section is one section of a file.
type Section struct {
	Name    string
	Type    elf.SectionType
	Flags   elf.SectionFlag
	Address uint64
	Size    uint64
	// Data holds the bytes as they are stored, so they may be compressed. All callers
	// share its position, so use ReadAt or a Cursor.
	Data *io.SectionReader

	link uint32
}

// readSections returns nil if the headers are missing or damaged. That is not an
// error, because the loader can run a file without them.
func (f *File) readSections() []Section {
	h := &f.header
	if h.Shoff == 0 || h.Shnum > maxSections || h.Shstrndx >= h.Shnum ||
		int(h.Shentsize) != binary.Size(elf.Section64{}) {
		return nil
	}
	headers := make([]elf.Section64, h.Shnum)
	if f.decode(h.Shoff, headers) != nil {
		return nil
	}
	names := NewCursor(f.Range(headers[h.Shstrndx].Off, headers[h.Shstrndx].Size), SmallWindow)
	sections := make([]Section, len(headers))
	for i, s := range headers {
		name := names.StringAt(uint64(s.Name))
		if len(name) > maxSectionName {
			name = ""
		}
		stored := s.Size
		if elf.SectionType(s.Type) == elf.SHT_NOBITS {
			stored = 0
		}
		sections[i] = Section{
			Name:    name,
			Type:    elf.SectionType(s.Type),
			Flags:   elf.SectionFlag(s.Flags),
			Address: s.Addr,
			Size:    s.Size,
			Data:    f.Range(s.Off, stored),
			link:    s.Link,
		}
	}
	return sections
}

// Section returns the named section, if the file holds its contents.
func (f *File) Section(name string) (Section, bool) {
	for _, s := range f.sections() {
		if s.Name == name && s.Data.Size() > 0 {
			return s, true
		}
	}
	return Section{}, false
}

// CodeStart returns the lowest address of an executable section, and at least
// 1. Linkers leave the debug records of discarded code at or just above 0.
func (f *File) CodeStart() uint64 {
	var start uint64
	for _, s := range f.sections() {
		if s.Flags&elf.SHF_EXECINSTR != 0 && (start == 0 || s.Address < start) {
			start = s.Address
		}
	}
	return max(start, 1)
}

// BuildID returns the GNU build ID in hexadecimal, or "".
func (f *File) BuildID() string {
	// In a separate debug file only the section is sure to be in place.
	if s, ok := f.Section(".note.gnu.build-id"); ok {
		if id := findBuildID(s.Data, 4); id != "" {
			return id
		}
	}
	for _, s := range f.segments {
		if elf.ProgType(s.Type) != elf.PT_NOTE {
			continue
		}
		if id := findBuildID(f.Range(s.Off, s.Filesz), s.Align); id != "" {
			return id
		}
	}
	return ""
}

func findBuildID(notes *io.SectionReader, align uint64) string {
	const (
		ntGNUBuildID = 3
		maxIDBytes   = 64
	)
	if align != 8 {
		align = 4
	}
	c := NewCursor(notes, SmallWindow)
	for c.Err() == nil && c.Offset() < maxNoteBytes {
		nameSize, size, kind := c.Uint(4), c.Uint(4), c.U32()
		isGNU := string(c.Bytes(nameSize)) == "GNU\x00"
		c.Skip(-c.Offset() % align)
		if isGNU && kind == ntGNUBuildID && size <= maxIDBytes {
			return hex.EncodeToString(c.Bytes(size))
		}
		c.Skip(size)
		c.Skip(-c.Offset() % align)
	}
	return ""
}
