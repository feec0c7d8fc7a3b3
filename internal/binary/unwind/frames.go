package unwind

import (
	"errors"
	"io"
	"math"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Pointer encodings (DW_EH_PE_*): a format, and what the value counts from.
const (
	peAbsptr  = 0x00
	peUleb128 = 0x01
	peUdata2  = 0x02
	peUdata4  = 0x03
	peUdata8  = 0x04
	peSleb128 = 0x09
	peSdata2  = 0x0a
	peSdata4  = 0x0b
	peSdata8  = 0x0c
	peFormat  = 0x0f

	pePcrel   = 0x10
	peDatarel = 0x30
)

const (
	maxCachedCIEs   = 256
	maxAugmentation = 8
)

var errEncoding = errors.New("unsupported pointer encoding")

// readPointer reads an encoded address; base is the address of the cursor's offset 0.
func readPointer(c *elffile.Cursor, encoding uint8, base uint64) uint64 {
	var value uint64
	switch encoding &^ peFormat {
	case peAbsptr:
	case pePcrel:
		value = base + c.Offset()
	default:
		c.Fail(errEncoding)
	}
	switch format := encoding & peFormat; format {
	case peAbsptr:
		return value + c.U64()
	case peUdata2, peUdata4, peUdata8:
		return value + c.Uint(2<<(format-peUdata2))
	case peSdata2, peSdata4, peSdata8:
		return value + uint64(c.Int(2<<(format-peSdata2)))
	case peUleb128:
		return value + c.ULEB()
	case peSleb128:
		return value + uint64(c.SLEB())
	}
	c.Fail(errEncoding)
	return 0
}

// frameSection decodes the records of .eh_frame or .debug_frame.
type frameSection struct {
	// CIEs and FDEs lie far apart, so each kind has its own window.
	cieCursor, fdeCursor *elffile.Cursor
	address              uint64
	eh                   bool // not .debug_frame
	cies                 map[uint64]*cie
}

func newFrameSection(data *io.SectionReader, address uint64, eh bool) *frameSection {
	return &frameSection{
		cieCursor: elffile.NewCursor(data, elffile.SmallWindow),
		fdeCursor: elffile.NewCursor(data, elffile.SmallWindow),
		address:   address,
		eh:        eh,
		cies:      make(map[uint64]*cie),
	}
}

// extent is a range of offsets in the section.
type extent struct{ start, end uint64 }

// cie is a common information entry: what many functions share.
type cie struct {
	codeAlign uint64
	dataAlign int64
	encoding  uint8 // of addresses in its FDEs
	augmented bool
	signal    bool
	program   extent
}

// fde is a frame description entry: the CFI of one function.
type fde struct {
	cie        *cie
	start, end uint64
	program    extent
}

// readID reads the start of a record: its end, and the offset of its CIE unless
// it is a CIE itself.
func (s *frameSection) readID(c *elffile.Cursor) (end, cieOffset uint64, isCIE bool) {
	end, size := c.InitialLength()
	if s.eh {
		here, distance := c.Offset(), c.Uint(4)
		return end, here - distance, distance == 0
	}
	id := c.Uint(size)
	return end, id, id == math.MaxUint64>>(64-8*size)
}

func (s *frameSection) fdeAt(offset uint64) (fde, bool) {
	c := s.fdeCursor
	c.Seek(offset)
	end, cieOffset, isCIE := s.readID(c)
	if isCIE || c.Err() != nil {
		return fde{}, false
	}
	common := s.cieAt(cieOffset)
	if common == nil {
		return fde{}, false
	}
	start := readPointer(c, common.encoding, s.address)
	size := readPointer(c, common.encoding&peFormat, 0)
	if common.augmented {
		c.Skip(c.ULEB())
	}
	return fde{common, start, start + size, extent{c.Offset(), end}}, c.Err() == nil && c.Offset() <= end
}

// cieAt returns nil for a record that is damaged or of an unknown kind.
func (s *frameSection) cieAt(offset uint64) *cie {
	common, ok := s.cies[offset]
	if !ok {
		if len(s.cies) == maxCachedCIEs {
			clear(s.cies)
		}
		common = s.readCIE(offset)
		s.cies[offset] = common
	}
	return common
}

func (s *frameSection) readCIE(offset uint64) *cie {
	c := s.cieCursor
	c.Seek(offset)
	end, _, isCIE := s.readID(c)
	version := c.U8()
	var letters []byte
	for letter := c.U8(); letter != 0; letter = c.U8() {
		if letters = append(letters, letter); len(letters) > maxAugmentation {
			return nil
		}
	}
	if !isCIE || version != 1 && version != 3 && version != 4 {
		return nil
	}
	if version == 4 {
		if addressSize, segmentSize := c.U8(), c.U8(); addressSize != 8 || segmentSize != 0 {
			return nil
		}
	}
	common := &cie{codeAlign: c.ULEB(), dataAlign: c.SLEB()}
	// Version 1 has a byte here, which for this number reads the same.
	if returnColumn := c.ULEB(); returnColumn != regReturn || !common.readAugmentation(c, string(letters)) {
		return nil
	}
	common.program = extent{c.Offset(), end}
	if c.Err() != nil || c.Offset() > end {
		return nil
	}
	return common
}

func (common *cie) readAugmentation(c *elffile.Cursor, letters string) bool {
	letters, common.augmented = strings.CutPrefix(letters, "z")
	if common.augmented {
		c.ULEB() // the data's length, which the letters imply
	}
	for _, letter := range letters {
		switch letter {
		case 'R':
			common.encoding = c.U8()
		case 'S':
			common.signal = true
		case 'L': // exception tables
			c.U8()
		case 'P': // the personality routine
			readPointer(c, c.U8()&peFormat, 0)
		default:
			return false
		}
	}
	return true
}
