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
	maxPerfBytes    = 64 << 20
	maxPerfEntries  = 1 << 20
	maxPerfLine     = 16 << 10
	checkpointBytes = 256
	// Some file systems keep only whole seconds.
	timestampSlack = 2 * time.Second
)

// checkpoint is a place in a file, with the bytes before it. Those bytes show whether
// the file has only grown or has been rewritten.
type checkpoint struct {
	offset int64
	before []byte
}

func checkpointAt(file io.ReaderAt, offset int64) checkpoint {
	before := make([]byte, min(offset, checkpointBytes))
	n, _ := file.ReadAt(before, offset-int64(len(before)))
	return checkpoint{offset, before[:n]}
}

func (c checkpoint) matches(file io.ReaderAt) bool {
	return bytes.Equal(c.before, checkpointAt(file, c.offset).before)
}

// perfMap follows one process's perf map. It is safe for concurrent use.
type perfMap struct {
	pid     uint32
	started time.Time

	mu    sync.Mutex
	place *perfLocation // nil while there is no file
	file  *os.File
	// stamp is the file's state when it was last read.
	stamp struct {
		size     int64
		modified unix.Timespec
	}
	read    checkpoint
	entries []perfEntry // oldest first
	bytes   int64       // that the entries came from
	// generation changes whenever the entries are thrown away.
	generation int
	// abandoned says that later entries cannot be seen, so none can be trusted.
	abandoned bool
}

// perfMatch is what a perf map said about an address. It is valid until a later entry
// shows that the memory was reused.
type perfMatch struct {
	perfEntry
	generation, checked int
}

// skipExisting skips what the file already contains. Nobody deletes these files, so
// those lines are from an earlier process with this PID, or from before exec.
func (m *perfMap) skipExisting() {
	if m.open(); m.file != nil {
		if info, err := m.file.Stat(); err == nil {
			m.read = checkpointAt(m.file, info.Size())
		}
		m.release()
	}
}

func (m *perfMap) open() {
	place, err := findPerfLocation(m.pid)
	if err != nil {
		return
	}
	if m.file, err = place.open(); err != nil {
		place.folder.Close()
		return
	}
	m.place = place
	// The process may have moved to another /tmp, which can have an old file too.
	if info, err := m.file.Stat(); err == nil && info.ModTime().Before(m.started.Add(-timestampSlack)) {
		m.read = checkpointAt(m.file, info.Size())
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
	m.read, m.entries, m.bytes = checkpoint{}, nil, 0
	m.generation++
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
	m.readNew()
}

func (m *perfMap) readNew() {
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
	if !m.read.matches(m.file) {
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
			m.read, m.bytes = checkpointAt(file, m.read.offset+whole), m.bytes+whole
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
// The match has no name if no entry holds the address.
func (m *perfMap) find(address uint64) *perfMatch {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil && !m.abandoned {
		m.open()
	}
	if m.readNew(); m.file == nil {
		return nil
	}
	for i, entry := range slices.Backward(m.entries) {
		if entry.holds(address) {
			if match := (perfMatch{entry, m.generation, i + 1}); m.verify(&match) {
				return &match
			}
			break
		}
	}
	return &perfMatch{perfEntry{span: span{address, address + 1}}, m.generation, len(m.entries)}
}

// isCurrent reports whether a match was still true at the last update.
func (m *perfMap) isCurrent(match *perfMatch) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.verify(match)
}

func (m *perfMap) verify(match *perfMatch) bool {
	if match.generation != m.generation {
		return false
	}
	for ; match.checked < len(m.entries); match.checked++ {
		if later := m.entries[match.checked]; later.overlaps(match.span) && later != match.perfEntry {
			return false
		}
	}
	return true
}
