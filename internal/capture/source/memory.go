package source

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// ProcMemory reads the memory of a process. That needs permission to ptrace it.
type ProcMemory uint32

// ReadAt implements io.ReaderAt.
func (pid ProcMemory) ReadAt(p []byte, address int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := unix.ProcessVMReadv(int(pid), []unix.Iovec{{Base: &p[0], Len: uint64(len(p))}},
		[]unix.RemoteIovec{{Base: uintptr(address), Len: len(p)}}, 0)
	if err == nil && n < len(p) {
		err = io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}

const pageBytes = 4096

// Pages reads whole pages of a waiting process and caches them, for many small reads that are close together.
type Pages struct {
	// From is asked for one page at a time.
	From  io.ReaderAt
	pages map[int64][]byte
}

// ReadAt implements io.ReaderAt.
func (m *Pages) ReadAt(p []byte, address int64) (int, error) {
	if address < 0 {
		return 0, errors.New("not a user address")
	}
	done := 0
	for done < len(p) {
		at := address + int64(done)
		page := m.page(at &^ (pageBytes - 1))
		if page == nil {
			return done, io.ErrUnexpectedEOF
		}
		done += copy(p[done:], page[at%pageBytes:])
	}
	return done, nil
}

func (m *Pages) page(address int64) []byte {
	if m.pages == nil {
		m.pages = map[int64][]byte{}
	}
	page, known := m.pages[address]
	if !known {
		page = make([]byte, pageBytes)
		if n, _ := m.From.ReadAt(page, address); n < pageBytes {
			page = nil
		}
		m.pages[address] = page
	}
	return page
}
