package elffile

import (
	"bytes"
	"encoding/binary"
	"io"
)

// Window sizes for NewCursor.
const (
	SmallWindow = 512      // for records scattered over a table
	LargeWindow = 64 << 10 // for a pass over a whole table
)

// MaxString is the longest valid name. A longer one means that the file is damaged.
const MaxString = 128 << 10

// Cursor decodes little-endian values from a part of a file, holding only a small
// window of it in memory.
//
// After a read fails or passes the end, every read gives zero and Err says why, until
// the next Seek. A parser therefore checks once for each record. A Cursor is not safe
// for concurrent use.
type Cursor struct {
	r      *io.SectionReader
	size   int    // of a full window
	window []byte // the bytes at start
	start  uint64
	next   int // index into window
	err    error
}

// NewCursor returns a cursor at the start of r that reads window bytes at a time.
func NewCursor(r *io.SectionReader, window int) *Cursor {
	return &Cursor{r: r, size: window}
}

// Err returns the first error since the last Seek.
func (c *Cursor) Err() error { return c.err }

// Size returns the length of the whole part of the file.
func (c *Cursor) Size() uint64 { return uint64(c.r.Size()) }

// Offset returns the position of the next read.
func (c *Cursor) Offset() uint64 { return c.start + uint64(c.next) }

// Seek moves to an offset and forgets any error.
func (c *Cursor) Seek(offset uint64) {
	c.err = nil
	if offset >= c.start && offset-c.start <= uint64(len(c.window)) {
		c.next = int(offset - c.start)
		return
	}
	c.start, c.window, c.next = offset, c.window[:0], 0
}

// Skip moves forward by n bytes.
func (c *Cursor) Skip(n uint64) {
	if c.has(n) {
		c.Seek(c.Offset() + n)
	}
}

// Fail makes the cursor behave as if a read had failed with err.
func (c *Cursor) Fail(err error) {
	if c.err == nil {
		c.start, c.window, c.next, c.err = c.Offset(), c.window[:0], 0, err
	}
}

func (c *Cursor) has(n uint64) bool {
	if c.Offset() > c.Size() || n > c.Size()-c.Offset() {
		c.Fail(io.ErrUnexpectedEOF)
	}
	return c.err == nil
}

// fill moves the window to the current offset and makes it hold n bytes or more.
func (c *Cursor) fill(n int) bool {
	if !c.has(uint64(n)) {
		return false
	}
	c.start, c.next = c.Offset(), 0
	want := int(min(uint64(max(n, c.size)), c.Size()-c.start))
	if cap(c.window) < want {
		c.window = make([]byte, want)
	}
	got, _ := c.r.ReadAt(c.window[:want], int64(c.start))
	c.window = c.window[:got]
	if got < n {
		c.Fail(io.ErrUnexpectedEOF)
	}
	return c.err == nil
}

// Bytes returns the next n bytes, or nil. They are valid until the next read.
// It fails if n is more than MaxString.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > MaxString {
		c.Fail(io.ErrShortBuffer)
		return nil
	}
	if len(c.window)-c.next < int(n) && !c.fill(int(n)) {
		return nil
	}
	c.next += int(n)
	return c.window[c.next-int(n) : c.next]
}

// U8 reads a byte.
func (c *Cursor) U8() uint8 {
	if c.next == len(c.window) && !c.fill(1) {
		return 0
	}
	c.next++
	return c.window[c.next-1]
}

// Uint reads an unsigned integer of up to 8 bytes.
func (c *Cursor) Uint(size uint64) uint64 {
	if rest := c.window[c.next:]; len(rest) >= 8 && size <= 8 {
		c.next += int(size)
		return binary.LittleEndian.Uint64(rest) & (1<<(8*size) - 1)
	}
	var word [8]byte
	copy(word[:], c.Bytes(size))
	return binary.LittleEndian.Uint64(word[:])
}

// Int reads a signed integer of 1 to 8 bytes.
func (c *Cursor) Int(size uint64) int64 {
	unused := 64 - 8*size
	return int64(c.Uint(size)) << unused >> unused
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 { return uint16(c.Uint(2)) }

// U32 reads four bytes.
func (c *Cursor) U32() uint32 { return uint32(c.Uint(4)) }

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 { return c.Uint(8) }

// leb128 returns the bits of a variable-length integer and how many there are.
func (c *Cursor) leb128() (value uint64, bits uint) {
	for bits < 128 {
		b := c.U8()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
	c.Fail(io.ErrNoProgress)
	return 0, bits
}

// ULEB reads an unsigned LEB128 integer.
func (c *Cursor) ULEB() uint64 {
	value, _ := c.leb128()
	return value
}

// SLEB reads a signed LEB128 integer.
func (c *Cursor) SLEB() int64 {
	value, bits := c.leb128()
	unused := 64 - min(bits, 64)
	return int64(value) << unused >> unused
}

// CString reads a string that ends in a zero byte.
func (c *Cursor) CString() string {
	for {
		rest := c.window[c.next:]
		if end := bytes.IndexByte(rest, 0); end >= 0 {
			c.next += end + 1
			return string(rest[:end])
		}
		if len(rest) >= MaxString {
			c.Fail(io.ErrShortBuffer)
		}
		if !c.has(uint64(len(rest))+1) || !c.fill(int(min(uint64(2*len(rest)+1), c.Size()-c.Offset()))) {
			return ""
		}
	}
}

// StringAt returns the string at an offset, or "" if there is none.
func (c *Cursor) StringAt(offset uint64) string {
	c.Seek(offset)
	return c.CString()
}

// InitialLength reads the length that starts a DWARF record. It returns where
// the record ends, and whether the offsets in it take 4 bytes or 8.
func (c *Cursor) InitialLength() (end, offsetSize uint64) {
	length, offsetSize := c.Uint(4), uint64(4)
	if length == 0xffffffff {
		length, offsetSize = c.U64(), 8
	}
	if !c.has(length) {
		return c.Offset(), offsetSize
	}
	return c.Offset() + length, offsetSize
}
