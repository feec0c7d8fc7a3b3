package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Debug information shrinks about fivefold. A large section that claims far
// more is a decompression bomb.
const (
	maxExpansion    = 100
	alwaysPlausible = 8 << 20
	maxZstdWindow   = 32 << 20
)

// DebugSection is a DWARF section, which may be stored compressed.
type DebugSection struct {
	Size uint64 // once decompressed

	stored      *io.SectionReader
	compression elf.CompressionType // 0 for none
}

// DebugSection returns the section .debug_NAME, or its older form .zdebug_NAME.
func (f *File) DebugSection(name string) (DebugSection, bool) {
	s, ok := f.Section(".debug_" + name)
	if ok && s.Flags&elf.SHF_COMPRESSED == 0 {
		return DebugSection{Size: uint64(s.Data.Size()), stored: s.Data}, true
	}
	var d DebugSection
	var c *Cursor
	if ok {
		c = NewCursor(s.Data, SmallWindow)
		d.compression = elf.CompressionType(c.U32())
		c.Skip(4) // reserved
		d.Size = c.U64()
		c.Skip(8) // alignment
	} else if s, ok = f.Section(".zdebug_" + name); ok {
		c = NewCursor(s.Data, SmallWindow)
		if header := c.Bytes(12); bytes.HasPrefix(header, []byte("ZLIB")) {
			d.compression, d.Size = elf.COMPRESS_ZLIB, binary.BigEndian.Uint64(header[4:])
		}
	}
	if d.compression == 0 || c.Err() != nil || d.Size > max(alwaysPlausible, maxExpansion*c.Size()) {
		return DebugSection{}, false
	}
	d.stored = io.NewSectionReader(s.Data, int64(c.Offset()), int64(c.Size()-c.Offset()))
	return d, true
}

// Plain returns the contents if they are not compressed.
func (d DebugSection) Plain() (*io.SectionReader, bool) {
	return d.stored, d.compression == 0
}

// Stream returns the contents from their start, decompressed as they are read.
func (d DebugSection) Stream() (io.Reader, error) {
	var r io.Reader = io.NewSectionReader(d.stored, 0, d.stored.Size())
	var err error
	switch d.compression {
	case 0:
	case elf.COMPRESS_ZLIB:
		r, err = zlib.NewReader(r)
	case elf.COMPRESS_ZSTD:
		// With a concurrency of 1 there is no goroutine, and so nothing to close.
		r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		err = fmt.Errorf("unknown method %d", d.compression)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decompress a debug section: %w", err)
	}
	return io.LimitReader(r, int64(d.Size)), nil
}

// Load returns the contents for random access. If they are compressed, that
// takes Size bytes of memory.
func (d DebugSection) Load() (*io.SectionReader, error) {
	if data, ok := d.Plain(); ok {
		return data, nil
	}
	r, err := d.Stream()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("cannot decompress a debug section: %w", err)
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil
}
