package recording

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// FileName is the name of the recording in a run's folder.
const FileName = "run.vram"

// Recording is one run. Its Snapshot is the state at the last tick.
type Recording struct {
	// Path is what it was opened as, if it was.
	Path string
	Run  Run
	*snapshot.Snapshot
	Status   snapshot.Status
	Stacks   *stacks.Set
	Duration time.Duration
	// Complete says that the run has ended and all of it is here.
	Complete bool
	// Exit is nil if it is not known how the command ended, or if it has not.
	Exit *Exit

	processes []*event.Process
	// positions has, for each account of the file, its place in Accounts, or none if it was left out.
	positions []int
	ticks     []tick  // which the builder has checked
	packed    *packed // nil unless a Shelf has packed it
}

// Open reads a run's folder, or the recording itself.
func Open(named string) (*Recording, error) {
	path := named
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name a folder that `vramprof run` wrote, its parent, or the %s in it", path, FileName)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := Read(bufio.NewReaderSize(file, 1<<16))
	// A run replaces its last chunk, of which we may have read half of each version.
	if err != nil {
		if _, seekErr := file.Seek(0, io.SeekStart); seekErr == nil {
			r, err = Read(bufio.NewReaderSize(file, 1<<16))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	r.Path = named
	return r, nil
}

// Read takes a recording up to its end, or up to where it is cut.
func Read(from io.Reader) (*Recording, error) {
	format, err := readFileHeader(from)
	if err != nil {
		return nil, err
	}
	b := newBuilder()
	var allowed budget
	for offset := int64(len(fileHeader())); ; {
		c, size, err := readChunk(from, &allowed)
		if isCut(err) {
			break
		}
		if err == nil {
			if format == 1 {
				c.upgrade()
			}
			err = b.add(c)
		}
		if err != nil {
			return nil, fmt.Errorf("it is damaged after byte %d: %w; `head -c %d` gives a copy of the undamaged part", offset, err, offset)
		}
		offset += size
	}
	if !b.started {
		return nil, errors.New("it ends before its first record")
	}
	if !allowed.coversPeaks(len(b.Devices), len(b.Accounts)) {
		return nil, errExpands
	}
	if !b.Complete {
		b.Status.Running = 0
		b.Status.Warnings.Add(warnings.NoEnd.New(
			"the recording stops after %v without an end: it is still being written, or was cut short",
			b.Duration.Round(time.Millisecond)))
	}
	for _, space := range slices.Sorted(maps.Keys(b.leftOut)) {
		b.Status.Warnings.Add(b.leftOut[space])
	}
	return b.finish(), nil
}

// eachAccount is eachRow for a table whose index is an account.
func (r *Recording) eachAccount(table []byte, columns int, visit func(account int, values []int64)) error {
	if len(r.positions) == len(r.Accounts) {
		return eachRow(table, columns, len(r.positions), visit) // none was left out
	}
	return eachRow(table, columns, len(r.positions), func(i int, values []int64) {
		if r.positions[i] != none {
			visit(r.positions[i], values)
		}
	})
}

// Detail says how much of each tick to decode.
type Detail bool

// Only findings need the ranges, which are most of a tick.
const (
	WithoutRanges Detail = false
	WithRanges    Detail = true
)

// Ticks yields the timeline. It reuses the tick.
func (r *Recording) Ticks(detail Detail) iter.Seq[*snapshot.Tick] {
	return func(yield func(*snapshot.Tick) bool) {
		var t snapshot.Tick
		for stored := range r.eachTick {
			_ = r.decodeTick(stored, &t, detail) // the builder has checked it
			if !yield(&t) {
				return
			}
		}
	}
}

func (r *Recording) decodeTick(stored *tick, t *snapshot.Tick, detail Detail) error {
	*t = snapshot.Tick{Time: time.Duration(stored.Time), Changes: t.Changes[:0], Ranges: t.Ranges[:0], Progress: t.Progress[:0], HostChanges: t.HostChanges[:0]}
	// One tick can change every account, and a list that grows to that size leaves much garbage.
	t.Changes = slices.Grow(t.Changes, min(len(stored.Changes)/(1+changeColumns), len(r.Accounts)))
	var ranges []byte
	if detail == WithRanges {
		ranges = stored.Ranges
		t.Ranges = slices.Grow(t.Ranges, min(len(ranges)/(1+rangeColumns), len(r.Accounts)))
	}
	return cmp.Or(
		r.eachAccount(stored.Changes, changeColumns, func(i int, v []int64) { t.Changes = append(t.Changes, changeOf(i, v)) }),
		eachRow(stored.Host, changeColumns, len(r.HostMemory.Accounts), func(i int, v []int64) { t.HostChanges = append(t.HostChanges, changeOf(i, v)) }),
		r.eachAccount(ranges, rangeColumns, func(i int, v []int64) {
			s := snapshot.Range{Account: uint32(i), Last: amount(v), Low: amount(v).Minus(amount(v[2:])), High: amount(v[4:]), Burst: amount(v[6:])}
			s.High.Add(s.Last)
			t.Ranges = append(t.Ranges, s)
		}),
		eachRow(stored.Progress, progressColumns, len(r.processes), func(i int, v []int64) {
			t.Progress = append(t.Progress, snapshot.Progress{
				Process: r.processes[i], Allocations: v[0], Frees: v[1], Resident: v[2], Over: v[3] != 0, PreexistingFrees: v[4],
			})
		}),
	)
}

func changeOf(account int, v []int64) snapshot.Change {
	return snapshot.Change{Account: uint32(account), Allocated: amount(v), InUse: amount(v[2:])}
}

// Is reports whether a path is a file that holds a recording.
func Is(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = readFileHeader(file)
	return err == nil
}
