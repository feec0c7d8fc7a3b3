package pyobject

import (
	"encoding/binary"
	"io"
)

const (
	pageSize = 4 << 10
	// A block is read at once. Python keeps small objects in pools of this size.
	blockSize = 16 << 10
	// maxBlocks bounds the copy of the process's memory to 64 MiB.
	maxBlocks = 4 << 10
	// No process has memory outside these addresses.
	minAddress, maxAddress = pageSize, 1 << 56
)

type block struct {
	number uint64
	// Bit n of readable is set if page n could be read.
	readable uint8
	data     *[blockSize]byte
}

// memory keeps the blocks that were read last, because a system call for each field would be too slow.
type memory struct {
	source io.ReaderAt
	blocks map[uint64]*block
	// recent is a faster way to most of blocks.
	recent [256]*block
	// queue has the blocks in the order in which they are replaced, from oldest.
	queue  []*block
	oldest int
	// failure is the error of the last read that gave nothing.
	failure error
}

func (m *memory) block(number uint64) *block {
	slot := &m.recent[number%uint64(len(m.recent))]
	if b := *slot; b != nil && b.number == number {
		return b
	}
	b := m.blocks[number]
	if b == nil {
		b = m.load(number)
	}
	*slot = b
	return b
}

func (m *memory) load(number uint64) *block {
	var b *block
	if len(m.queue) < maxBlocks {
		b = &block{data: new([blockSize]byte)}
		m.queue = append(m.queue, b)
	} else {
		b, m.oldest = m.queue[m.oldest], (m.oldest+1)%maxBlocks
		delete(m.blocks, b.number)
	}
	b.number, b.readable = number, 0xff
	m.blocks[number] = b
	if n, _ := m.source.ReadAt(b.data[:], int64(number*blockSize)); n == blockSize {
		return b
	}
	for page := range uint64(blockSize / pageSize) {
		if n, err := m.source.ReadAt(b.data[page*pageSize:][:pageSize], int64(number*blockSize+page*pageSize)); n < pageSize {
			b.readable &^= 1 << page
			m.failure = err
		}
	}
	return b
}

// page returns the bytes from an address to the end of its page, or nil. They are valid until the next read.
func (m *memory) page(address uint64) []byte {
	if address < minAddress || address >= maxAddress {
		return nil
	}
	b, offset := m.block(address/blockSize), address%blockSize
	if b.readable>>(offset/pageSize)&1 == 0 {
		return nil
	}
	return b.data[offset : (offset/pageSize+1)*pageSize]
}

// ReadAt reads any memory of the process through the reader's copy.
func (r *Reader) ReadAt(p []byte, address int64) (n int, err error) {
	for n < len(p) {
		page := r.page(uint64(address) + uint64(n))
		if page == nil {
			return n, io.ErrUnexpectedEOF
		}
		n += copy(p[n:], page)
	}
	return n, nil
}

// Word returns the eight bytes at an address, or 0 if they cannot be read.
func (r *Reader) Word(address uint64) uint64 {
	word, _ := r.word(address)
	return word
}

func (r *Reader) word(address uint64) (word uint64, ok bool) {
	if page := r.page(address); len(page) >= wordSize {
		return binary.LittleEndian.Uint64(page), true
	}
	var data [wordSize]byte
	if _, err := r.ReadAt(data[:], int64(address)); err != nil {
		return 0, false
	}
	return binary.LittleEndian.Uint64(data[:]), true
}

// Byte returns the byte at an address, or 0 if it cannot be read.
func (r *Reader) Byte(address uint64) byte {
	if page := r.page(address); page != nil {
		return page[0]
	}
	return 0
}

// CString returns the text that ends with a zero byte. It is empty if that is unreadable or very long.
func (r *Reader) CString(address uint64) string {
	const maxLength = 1024
	var text []byte
	for len(text) < maxLength {
		page := r.page(address + uint64(len(text)))
		if page == nil {
			break
		}
		if page[0] == 0 {
			return string(text)
		}
		text = append(text, page[0])
	}
	return ""
}
