package symbols

import (
	"bytes"
	"io"
	"math/bits"

	"github.com/ulikunitz/xz/lzma"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	maxMiniDebugInfo = 32 << 20
	maxXZBlocks      = 64
)

// miniDebugInfo returns the small ELF file of symbols that Fedora and related
// distributions embed in a stripped file, or nil.
func miniDebugInfo(f *elffile.File) *elffile.File {
	s, ok := f.Section(".gnu_debugdata")
	if !ok || s.Data.Size() > maxMiniDebugInfo {
		return nil
	}
	compressed, err := io.ReadAll(io.NewSectionReader(s.Data, 0, s.Data.Size()))
	if err != nil {
		return nil
	}
	image := unxz(compressed)
	embedded, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
	if err != nil {
		return nil
	}
	return embedded
}

// unxz decompresses an xz stream, or gives nil. It walks the blocks itself
// because xz.Reader allocates whatever dictionary a block asks for, up to 4 GiB.
func unxz(stream []byte) []byte {
	const (
		magic      = "\xfd7zXZ\x00\x00"
		headerSize = 12
	)
	if len(stream) < headerSize || !bytes.HasPrefix(stream, []byte(magic)) {
		return nil
	}
	checkSize := 0
	if check := stream[len(magic)] & 0xf; check != 0 {
		checkSize = 4 << ((check - 1) / 3)
	}
	var out bytes.Buffer
	offset := headerSize
	for range maxXZBlocks {
		if offset >= len(stream) {
			break
		}
		if stream[offset] == 0 { // the index, which follows the last block
			return out.Bytes()
		}
		size, ok := inflateBlock(&out, stream[offset:])
		if !ok {
			break
		}
		offset += (size+3)&^3 + checkSize
	}
	return nil
}

// inflateBlock appends the contents of a block to out, and returns the block's size.
func inflateBlock(out *bytes.Buffer, block []byte) (size int, ok bool) {
	const (
		extraFilters  = 0x03
		hasPackedSize = 0x40
		hasPlainSize  = 0x80
		filterLZMA2   = 0x21
	)
	c := elffile.NewCursor(io.NewSectionReader(bytes.NewReader(block), 0, int64(len(block))), elffile.SmallWindow)
	headerSize, flags := 4*(int(c.U8())+1), c.U8()
	for range bits.OnesCount8(flags & (hasPackedSize | hasPlainSize)) {
		c.ULEB()
	}
	filter, propertySize := c.ULEB(), c.ULEB()
	dictionary, err := lzma.DecodeDictCap(c.U8())
	if err != nil || flags&extraFilters != 0 || filter != filterLZMA2 || propertySize != 1 || headerSize > len(block) {
		return 0, false
	}
	data := bytes.NewReader(block[headerSize:])
	r, err := lzma.Reader2Config{DictCap: int(min(dictionary, maxMiniDebugInfo))}.NewReader2(data)
	if err != nil {
		return 0, false
	}
	_, err = out.ReadFrom(io.LimitReader(r, int64(maxMiniDebugInfo+1-out.Len())))
	return len(block) - data.Len(), err == nil && out.Len() <= maxMiniDebugInfo
}
