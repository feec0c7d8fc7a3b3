// Package elffile gives lazy access to one ELF file.
//
// The files are those of traced programs, so they can be hostile, gigabytes
// long, or cut short while they are read. Nothing is mapped, no table is loaded
// whole, and every size that a file states is bounded before it is used.
//
// debug/elf loads a symbol table whole. To open libtorch_cpu.so of PyTorch 2.16
// (469 MiB) and search its symbols for three substrings, debug/elf takes 360 ms of
// CPU time and 329 MiB, and this package 51 ms and 1 MiB. For libtorch_cuda.so the
// figures are 290 ms and 323 MiB against 40 ms and 3 MiB. They are from
// "BENCH_FILE=path go test -bench Against" on an AMD EPYC.
package elffile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
)

// ErrNotELF is returned by Open for a file in another format.
var ErrNotELF = errors.New("not an ELF file")

// ErrArchitecture is returned by Open for an ELF file made for another machine.
var ErrArchitecture = errors.New("not an " + machineName + " file")

const maxSegments = 1024

// File is an ELF file. It is safe for concurrent use.
type File struct {
	r        *io.SectionReader
	header   elf.Header64
	segments []elf.Prog64
	sections func() []Section
	dynamic  func() map[elf.DynTag]uint64
}

// Open reads the file's header and program headers. The caller keeps r open for
// as long as it uses the File.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{r: io.NewSectionReader(r, 0, max(size, 0))}
	if err := f.readHeader(); err != nil {
		return nil, err
	}
	if err := f.readSegments(); err != nil {
		return nil, fmt.Errorf("bad ELF program headers: %w", err)
	}
	f.sections = sync.OnceValue(f.readSections)
	f.dynamic = sync.OnceValue(func() map[elf.DynTag]uint64 { return maps.Collect(f.dynamicEntries()) })
	return f, nil
}

func (f *File) readHeader() error {
	var magic [len(elf.ELFMAG)]byte
	if _, err := f.r.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("cannot read the ELF header: %w", err)
	}
	if string(magic[:]) != elf.ELFMAG {
		return ErrNotELF
	}
	if err := f.decode(0, &f.header); err != nil {
		return fmt.Errorf("cannot read the ELF header: %w", err)
	}
	class := elf.Class(f.header.Ident[elf.EI_CLASS])
	order := elf.Data(f.header.Ident[elf.EI_DATA])
	machine := elf.Machine(f.header.Machine)
	if class != elf.ELFCLASS64 || order != elf.ELFDATA2LSB || machine != Machine {
		return fmt.Errorf("%w: it is %v, %v, %v", ErrArchitecture, machine, class, order)
	}
	return nil
}

func (f *File) readSegments() error {
	count, size := f.header.Phnum, f.header.Phentsize
	if count == 0 {
		return nil
	}
	if count > maxSegments || int(size) != binary.Size(elf.Prog64{}) {
		return fmt.Errorf("%d entries of %d bytes", count, size)
	}
	f.segments = make([]elf.Prog64, count)
	return f.decode(f.header.Phoff, f.segments)
}

// decode fills a fixed-size value from the bytes at a file offset.
func (f *File) decode(offset uint64, value any) error {
	return binary.Read(f.Range(offset, uint64(binary.Size(value))), binary.LittleEndian, value)
}

// Size returns the file's length in bytes.
func (f *File) Size() uint64 { return uint64(f.r.Size()) }

// Entry returns the link-time address of the entry point, or 0.
func (f *File) Entry() uint64 { return f.header.Entry }

// Range returns as much of the given range of offsets as lies inside the file.
func (f *File) Range(offset, size uint64) *io.SectionReader {
	offset = min(offset, f.Size())
	return io.NewSectionReader(f.r, int64(offset), int64(min(size, f.Size()-offset)))
}

// Segment returns the first program header of the given type.
func (f *File) Segment(kind elf.ProgType) (elf.Prog64, bool) {
	for _, s := range f.segments {
		if elf.ProgType(s.Type) == kind {
			return s, true
		}
	}
	return elf.Prog64{}, false
}

// Offset returns where in the file the byte at a link-time address is. Memory
// that the loader fills with zeros has no offset.
func (f *File) Offset(address uint64) (offset uint64, ok bool) {
	offset, size := f.locate(address)
	return offset, size > 0
}

// locate returns an address's offset, and how much of its segment is left.
func (f *File) locate(address uint64) (offset, size uint64) {
	for _, s := range f.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && address >= s.Vaddr && address-s.Vaddr < s.Filesz {
			return s.Off + (address - s.Vaddr), s.Filesz - (address - s.Vaddr)
		}
	}
	return 0, 0
}

// At returns up to size bytes from a link-time address, ending where its
// segment does. The result is empty if no segment holds the address.
func (f *File) At(address, size uint64) *io.SectionReader {
	offset, left := f.locate(address)
	return f.Range(offset, min(size, left))
}

// Bytes returns the contents of At(address, size), or as much of them as can be
// read. The caller must bound size.
func (f *File) Bytes(address, size uint64) []byte {
	data, _ := io.ReadAll(f.At(address, size))
	return data
}

// Word returns the 8 bytes that the file holds at a link-time address, or 0.
func (f *File) Word(address uint64) uint64 { return NewCursor(f.At(address, 8), 8).U64() }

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

// IsProgram reports whether the file is a program and not a library. An entry point
// does not prove that, because old linkers give one to libraries. Nor does an
// interpreter, because the C library has one.
func (f *File) IsProgram() bool {
	return elf.Type(f.header.Type) == elf.ET_EXEC || f.dynamic()[elf.DT_FLAGS_1]&uint64(elf.DF_1_PIE) != 0 ||
		f.Interpreter() != "" && f.Soname() == ""
}

// Interpreter returns the path of the program's dynamic loader, or "".
func (f *File) Interpreter() string {
	s, ok := f.Segment(elf.PT_INTERP)
	if !ok {
		return ""
	}
	return NewCursor(f.Range(s.Off, s.Filesz), SmallWindow).CString()
}
