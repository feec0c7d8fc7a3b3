package jit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxPerfBytes   = 64 << 20
	maxPerfEntries = 1 << 20
	maxPerfLine    = 16 << 10
	bookmarkBytes  = 256
	// Some file systems keep only whole seconds.
	timestampSlack = 2 * time.Second
)

// bookmark is a place in a file, with the bytes before it. They tell a file
// that has grown from one that was written anew.
type bookmark struct {
	offset int64
	before []byte
}

func bookmarkAt(file io.ReaderAt, offset int64) bookmark {
	before := make([]byte, min(offset, bookmarkBytes))
	n, _ := file.ReadAt(before, offset-int64(len(before)))
	return bookmark{offset, before[:n]}
}

func (b bookmark) fits(file io.ReaderAt) bool {
	return bytes.Equal(b.before, bookmarkAt(file, b.offset).before)
}

// perfMap follows one process's perf map. It is safe for concurrent use.
type perfMap struct {
	pid     uint32
	started time.Time

	mu    sync.Mutex
	place *perfPlace // nil while there is no file
	file  *os.File
	// stamp is the file's state when it was last read.
	stamp struct {
		size     int64
		modified unix.Timespec
	}
	read    bookmark
	entries []perfEntry // oldest first
	bytes   int64       // that the entries came from
	// edition changes whenever the entries are thrown away.
	edition int
	// abandoned says that later entries cannot be seen, so none can be trusted.
	abandoned bool
}

// claim is what a perf map said about an address. It holds until a later entry
// shows that the memory was reused.
type claim struct {
	perfEntry
	edition, checked int
}

// newPerfMap passes over what the file holds already. Nobody deletes these
// files, so that is from an earlier process with this PID, or from before exec.
func newPerfMap(pid uint32) *perfMap {
	m := &perfMap{pid: pid, started: time.Now()}
	if m.open(); m.file != nil {
		if info, err := m.file.Stat(); err == nil {
			m.read = bookmarkAt(m.file, info.Size())
		}
		m.release()
	}
	return m
}

func (m *perfMap) open() {
	place, err := findPerfPlace(m.pid)
	if err != nil {
		return
	}
	if m.file, err = place.open(); err != nil {
		place.folder.Close()
		return
	}
	m.place = place
	// The process may have moved to another /tmp, with leftovers of its own.
	if info, err := m.file.Stat(); err == nil && info.ModTime().Before(m.started.Add(-timestampSlack)) {
		m.read = bookmarkAt(m.file, info.Size())
	}
}

func (m *perfMap) release() {
	if m.file != nil {
		m.file.Close()
		m.place.folder.Close()
		m.file, m.place = nil, nil
	}
}

func (m *perfMap) discard() {
	m.read, m.entries, m.bytes = bookmark{}, nil, 0
	m.edition++
}

func (m *perfMap) abandon() {
	m.discard()
	m.release()
	m.abandoned = true
}

func (m *perfMap) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.abandon()
}

// update reads what has been written since the last call.
func (m *perfMap) update() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.catchUp()
}

func (m *perfMap) catchUp() {
	if m.file == nil {
		return
	}
	var stat unix.Stat_t
	err := unix.Fstat(int(m.file.Fd()), &stat)
	if err == nil && stat.Nlink == 0 {
		if successor, openErr := m.place.open(); openErr == nil {
			m.file.Close()
			m.file, m.stamp.size = successor, -1
			m.discard()
			err = unix.Fstat(int(m.file.Fd()), &stat)
		}
	}
	if err != nil {
		m.abandon()
		return
	}
	if stat.Size == m.stamp.size && stat.Mtim == m.stamp.modified {
		return
	}
	m.stamp.size, m.stamp.modified = stat.Size, stat.Mtim
	if !m.read.fits(m.file) {
		m.discard()
	}
	if !m.readLines(m.file, stat.Size) {
		m.abandon()
	}
}

// readLines reads up to the last whole line, and reports whether it could.
func (m *perfMap) readLines(file io.ReaderAt, size int64) bool {
	fresh := max(size-m.read.offset, 0)
	if m.bytes+fresh > maxPerfBytes {
		return false
	}
	r := bufio.NewReaderSize(io.NewSectionReader(file, m.read.offset, fresh), maxPerfLine)
	var whole int64
	for len(m.entries) < maxPerfEntries {
		line, err := r.ReadSlice('\n')
		text, length := string(line[:min(len(line), maxTextBytes)]), len(line)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = r.ReadSlice('\n')
			length += len(line)
		}
		if err != nil {
			m.read, m.bytes = bookmarkAt(file, m.read.offset+whole), m.bytes+whole
			return errors.Is(err, io.EOF)
		}
		whole += int64(length)
		if entry, ok := parsePerfLine(text); ok {
			m.entries = append(m.entries, entry)
		}
	}
	return false
}

// find returns what the map says of an address now, or nil if there is no map.
// The claim has no name if no entry holds the address.
func (m *perfMap) find(address uint64) *claim {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil && !m.abandoned {
		m.open()
	}
	if m.catchUp(); m.file == nil {
		return nil
	}
	for i, entry := range slices.Backward(m.entries) {
		if entry.holds(address) {
			if c := (claim{entry, m.edition, i + 1}); m.verify(&c) {
				return &c
			}
			break
		}
	}
	return &claim{perfEntry{span: span{address, address + 1}}, m.edition, len(m.entries)}
}

// upholds reports whether a claim was still true at the last update.
func (m *perfMap) upholds(c *claim) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.verify(c)
}

func (m *perfMap) verify(c *claim) bool {
	if c.edition != m.edition {
		return false
	}
	for ; c.checked < len(m.entries); c.checked++ {
		if later := m.entries[c.checked]; later.overlaps(c.span) && later != c.perfEntry {
			return false
		}
	}
	return true
}
