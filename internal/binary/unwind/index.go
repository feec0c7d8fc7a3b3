package unwind

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"sort"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	// The largest frameworks have under a million FDEs.
	maxHeaderEntries  = 1 << 26
	maxScannedEntries = 1 << 22

	headerEntrySize = 8
	pageEntries     = 256
)

func openEHFrame(f *elffile.File) source {
	address, index, ok := readHeader(f)
	if index != nil {
		return source{newFrameSection(f.At(address, math.MaxUint64), address, true), index}
	}
	if s, found := f.Section(".eh_frame"); found {
		return scan(f, s.Data, s.Address, true)
	}
	if ok {
		return scan(f, f.At(address, math.MaxUint64), address, true)
	}
	return source{}
}

func openDebugFrame(f *elffile.File) source {
	const maxBytes = 64 << 20
	s, ok := f.DebugSection("frame")
	if !ok || s.Size > maxBytes {
		return source{}
	}
	data, err := s.Load()
	if err != nil {
		return source{}
	}
	return scan(f, data, 0, false)
}

// headerIndex searches the sorted table in .eh_frame_hdr. It remembers only
// the first address of each page of entries, so a lookup soon costs one read.
type headerIndex struct {
	c      *elffile.Cursor
	base   uint64 // the address that entries count from
	table  uint64 // the table's offset
	count  int
	frames uint64   // the address of .eh_frame
	firsts []uint64 // zero until read
}

// readHeader returns the address of .eh_frame, and the index if there is one.
func readHeader(f *elffile.File) (frames uint64, index *headerIndex, ok bool) {
	s, ok := f.Segment(elf.PT_GNU_EH_FRAME)
	if !ok {
		return 0, nil, false
	}
	c := elffile.NewCursor(f.Range(s.Off, s.Filesz), pageEntries*headerEntrySize)
	version, framesEncoding, countEncoding, tableEncoding := c.U8(), c.U8(), c.U8(), c.U8()
	frames = readPointer(c, framesEncoding, s.Vaddr)
	if version != 1 || c.Err() != nil {
		return 0, nil, false
	}
	count := readPointer(c, countEncoding, s.Vaddr)
	if c.Err() != nil || tableEncoding != peDatarel|peSdata4 ||
		count == 0 || count > min(maxHeaderEntries, (c.Size()-c.Offset())/headerEntrySize) {
		return frames, nil, true
	}
	return frames, &headerIndex{
		c:      c,
		base:   s.Vaddr,
		table:  c.Offset(),
		count:  int(count),
		frames: frames,
		firsts: make([]uint64, (count+pageEntries-1)/pageEntries),
	}, true
}

func (h *headerIndex) find(address uint64) (uint64, bool) {
	page := sort.Search(len(h.firsts), func(page int) bool { return h.first(page) > address }) - 1
	if page < 0 {
		return 0, false
	}
	entries := h.page(page)
	i := sort.Search(len(entries)/headerEntrySize, func(i int) bool {
		return h.address(entries[i*headerEntrySize:]) > address
	}) - 1
	if i < 0 {
		return 0, false
	}
	return h.address(entries[i*headerEntrySize+4:]) - h.frames, true
}

func (h *headerIndex) first(page int) uint64 {
	if h.firsts[page] == 0 {
		if entries := h.page(page); entries != nil {
			h.firsts[page] = h.address(entries)
		}
	}
	return h.firsts[page]
}

func (h *headerIndex) page(page int) []byte {
	first := page * pageEntries
	h.c.Seek(h.table + uint64(first*headerEntrySize))
	return h.c.Bytes(uint64(min(pageEntries, h.count-first) * headerEntrySize))
}

func (h *headerIndex) address(field []byte) uint64 {
	return h.base + uint64(int32(binary.LittleEndian.Uint32(field)))
}

// scannedIndex replaces the table in .eh_frame_hdr if the linker made none, as in
// static executables.
type scannedIndex []scannedEntry

type scannedEntry struct{ start, offset uint64 }

func scan(f *elffile.File, data *io.SectionReader, address uint64, eh bool) source {
	frames := newFrameSection(data, address, eh)
	codeStart := f.CodeStart()
	var index scannedIndex
	c := elffile.NewCursor(data, elffile.LargeWindow)
	for range maxScannedEntries {
		offset := c.Offset()
		end, _ := c.InitialLength()
		if c.Err() != nil || end == c.Offset() {
			break
		}
		if entry, ok := frames.fdeAt(offset); ok && entry.start >= codeStart && entry.end > entry.start {
			index = append(index, scannedEntry{entry.start, offset})
		}
		c.Seek(end)
	}
	slices.SortFunc(index, func(a, b scannedEntry) int { return cmp.Compare(a.start, b.start) })
	return source{frames, index}
}

func (s scannedIndex) find(address uint64) (uint64, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].start > address }) - 1
	if i < 0 {
		return 0, false
	}
	return s[i].offset, true
}
