package debuginfo

import (
	"errors"
	"io"
	"os"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	// Compressed sections beyond this size are kept in a temporary file.
	maxInMemory = 4 << 20
	// If no temporary file can be made, sections up to this size are kept in memory.
	maxWithoutFile  = 64 << 20
	maxDecompressed = 2 << 30
	readAhead       = 256 << 10
)

// openSection gives an empty reader for a section that is missing or too large.
func (d *Data) openSection(f *elffile.File, name string) *io.SectionReader {
	s, ok := f.DebugSection(name)
	data, plain := s.Plain()
	if !ok || !plain && s.Size > maxDecompressed {
		return f.Range(0, 0)
	}
	d.size += s.Size
	if plain {
		return data
	}
	r := &decompressor{section: s}
	d.closers = append(d.closers, r)
	return io.NewSectionReader(r, 0, int64(s.Size))
}

// decompressor gives random access to a compressed section. It decompresses a large
// section into a temporary file, only as far as it has been read. It
// decompresses a small section into memory at the first read.
type decompressor struct {
	section elffile.DebugSection
	data    io.ReaderAt // the decompressed bytes
	file    *os.File
	stream  io.Reader // what is not in the file yet, or nil
	stored  int64
	err     error // why the section cannot be read
}

func (r *decompressor) start() (err error) {
	if r.section.Size > maxInMemory {
		if r.file, err = os.CreateTemp("", "vramprof-dwarf-"); err == nil {
			r.data = r.file
			r.stream, err = r.section.Stream()
			return errors.Join(err, os.Remove(r.file.Name()))
		}
		if r.section.Size > maxWithoutFile {
			return err
		}
	}
	r.data, err = r.section.Load()
	return err
}

func (r *decompressor) ReadAt(p []byte, offset int64) (int, error) {
	if r.data == nil && r.err == nil {
		r.err = r.start()
	}
	if r.err != nil {
		return 0, r.err
	}
	if missing := offset + int64(len(p)) - r.stored; missing > 0 && r.stream != nil {
		n, err := io.CopyN(r.file, r.stream, missing+readAhead)
		if r.stored += n; err != nil {
			r.stream = nil
		}
	}
	return r.data.ReadAt(p, offset)
}

func (r *decompressor) Close() error {
	file := r.file
	*r = decompressor{err: os.ErrClosed}
	if file == nil {
		return nil
	}
	return file.Close()
}
