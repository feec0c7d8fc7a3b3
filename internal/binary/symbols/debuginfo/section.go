package debuginfo

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	// Compressed sections beyond this size are kept in a temporary file.
	maxInMemory = 4 << 20
	// Where no temporary file can be made, memory serves up to this size.
	maxWithoutFile  = 64 << 20
	maxDecompressed = 2 << 30
	inflateStep     = 256 << 10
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
	r := &inflater{section: s}
	d.closers = append(d.closers, r)
	return io.NewSectionReader(r, 0, int64(s.Size))
}

// inflater gives random access to a compressed section, by decompressing it as
// far as it has been read and keeping the result.
type inflater struct {
	section elffile.DebugSection
	stream  io.Reader
	store   store
	stored  int64
	err     error // why no more can be stored
}

type store interface {
	io.Writer
	io.ReaderAt
	io.Closer
}

func (r *inflater) ReadAt(p []byte, offset int64) (int, error) {
	if r.store == nil && r.err == nil {
		if r.stream, r.err = r.section.Stream(); r.err == nil {
			r.store, r.err = newStore(r.section.Size)
		}
	}
	if missing := offset + int64(len(p)) - r.stored; missing > 0 && r.err == nil {
		var n int64
		n, r.err = io.CopyN(r.store, r.stream, missing+inflateStep)
		r.stored += n
	}
	if r.err != nil {
		r.stream = nil
	}
	if r.store == nil {
		return 0, r.err
	}
	return r.store.ReadAt(p, offset)
}

func (r *inflater) Close() error {
	store := r.store
	*r = inflater{err: os.ErrClosed}
	if store == nil {
		return nil
	}
	return store.Close()
}

func newStore(size uint64) (store, error) {
	if size <= maxInMemory {
		return &memoryStore{}, nil
	}
	file, err := os.CreateTemp("", "vramprof-dwarf-")
	if err != nil {
		if size <= maxWithoutFile {
			return &memoryStore{}, nil
		}
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

type memoryStore struct{ data []byte }

func (m *memoryStore) Write(p []byte) (int, error) {
	m.data = append(m.data, p...)
	return len(p), nil
}

func (m *memoryStore) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(m.data).ReadAt(p, offset)
}

func (m *memoryStore) Close() error { return nil }
