package cpython

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// Offsets and flags that are the same in every version.
const (
	objectType    = 8
	objectSize    = 16 // of bytes and of a string
	typeBasicSize = 32
	typeFlags     = 168
	bytesData     = 32
	stringState   = 32

	typeIsBytes  = 1 << 27
	typeIsString = 1 << 28

	stateKindShift = 2
	stateCompact   = 1 << 5
	stateASCII     = 1 << 6
)

const (
	maxNameRunes  = 4096
	maxTableBytes = 16 << 20
)

// objects reads Python objects from memory that may hold anything. After the
// first failure every read gives zero.
type objects struct {
	memory io.ReaderAt
	layout *Layout
	err    error
}

func (o *objects) require(holds bool, otherwise string) {
	if !holds && o.err == nil {
		o.err = errors.New(otherwise)
	}
}

func (o *objects) read(address, size uint64) []byte {
	o.require(address <= math.MaxInt64-size, "a pointer is out of range")
	data := make([]byte, size)
	if o.err != nil || size == 0 {
		return data
	}
	if n, err := o.memory.ReadAt(data, int64(address)); n < len(data) {
		o.err = fmt.Errorf("its memory cannot be read: %w", err)
		clear(data)
	}
	return data
}

func (o *objects) word(address uint64) uint64 { return wordAt(o.read(address, 8), 0) }

// header returns the fixed part of an object whose type has a flag.
func (o *objects) header(address, size, flag uint64, otherwise string) []byte {
	header := o.read(address, size)
	o.require(o.word(wordAt(header, objectType)+typeFlags)&flag != 0, otherwise)
	return header
}

func wordAt(data []byte, offset uint8) uint64 { return binary.LittleEndian.Uint64(data[offset:]) }

func intAt(data []byte, offset uint8) int {
	return int(int32(binary.LittleEndian.Uint32(data[offset:])))
}

func (o *objects) bytes(address uint64) []byte {
	size := wordAt(o.header(address, bytesData, typeIsBytes, "a line table is not a bytes object"), objectSize)
	o.require(size <= maxTableBytes, "a line table is too long")
	if o.err != nil {
		return nil
	}
	return o.read(address+bytesData, size)
}

// text returns a string as UTF-8, cut to maxNameRunes.
func (o *objects) text(address uint64) string {
	header := o.header(address, uint64(o.layout.ASCIIText), typeIsString, "a name is not a string")
	state, length := header[stringState], min(wordAt(header, objectSize), maxNameRunes)
	width := uint64(state >> stateKindShift & 7)
	o.require(width == 1 || width == 2 || width == 4, "a name has an unknown character width")
	if o.err != nil {
		return ""
	}

	start := address + uint64(o.layout.WideText)
	if state&stateCompact == 0 {
		start = o.word(start) // an instance of a subclass stores its characters in a separate buffer
	} else if state&stateASCII != 0 {
		start = address + uint64(o.layout.ASCIIText)
	}
	data := o.read(start, length*width)
	runes := make([]rune, length)
	for i := range runes {
		var unit [4]byte
		copy(unit[:width], data[uint64(i)*width:])
		runes[i] = rune(binary.LittleEndian.Uint32(unit[:]))
	}
	return string(runes)
}

// Text returns the value of a str, or nothing if it cannot be read. A very long one is cut.
func (l *Layout) Text(memory io.ReaderAt, address uint64) string {
	o := objects{memory: memory, layout: l}
	if text := o.text(address); o.err == nil {
		return text
	}
	return ""
}
