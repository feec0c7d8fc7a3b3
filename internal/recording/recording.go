package recording

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/vramprof/vramprof/internal/decode"
	"github.com/vramprof/vramprof/internal/event"
	"github.com/vramprof/vramprof/internal/outdir"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/stacks"
)

// Recording is one run. Its Snapshot is the state at the last tick.
type Recording struct {
	// Path is what it was opened as, if it was.
	Path string
	Run  Run
	*snapshot.Snapshot
	Status   decode.Status
	Stacks   *stacks.Set
	Duration time.Duration
	// Complete says that the run has ended and all of it is here.
	Complete bool
	// Exit is nil if it is not known how the command ended, or if it has not.
	Exit *Exit

	processes []*event.Process
	ticks     []tick // which the builder has checked
}

// Open reads a run's folder, or the recording itself.
func Open(named string) (*Recording, error) {
	path := named
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, outdir.Recording)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name a folder that `vramprof run` wrote, its parent, or the %s in it", path, outdir.Recording)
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
	if err := readFileHeader(from); err != nil {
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
			err = b.add(c)
		}
		if err != nil {
			return nil, fmt.Errorf("it is damaged after byte %d: %w; `head -c %d` gives a copy of what is sound", offset, err, offset)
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
		b.Status.Incomplete = append(b.Status.Incomplete, fmt.Sprintf(
			"the recording stops after %v without an end: it is still being written, or was cut short",
			b.Duration.Round(time.Millisecond)))
	}
	return b.finish(), nil
}

// replay yields the accounts after each number of ticks, from 0. It reuses them.
func (r *Recording) replay() iter.Seq2[int, []snapshot.Sample] {
	return func(yield func(int, []snapshot.Sample) bool) {
		accounts := slices.Clone(r.Accounts)
		for i := range accounts {
			accounts[i].Allocated, accounts[i].InUse = snapshot.Amount{}, snapshot.Amount{}
		}
		for done := 0; yield(done, accounts) && done < len(r.ticks); done++ {
			_ = eachRow(r.ticks[done].Changes, changeColumns, len(accounts), func(i int, v []int64) { applyChange(&accounts[i], v) })
		}
	}
}

// AtTime returns the accounts at the last tick that is not after a time.
func (r *Recording) AtTime(t time.Duration) []snapshot.Sample {
	wanted := sort.Search(len(r.ticks), func(i int) bool { return time.Duration(r.ticks[i].Time) > t })
	for done, accounts := range r.replay() {
		if done == wanted {
			return accounts
		}
	}
	return nil
}

// Ticks yields the timeline. It reuses the tick.
func (r *Recording) Ticks() iter.Seq[*snapshot.Tick] {
	return func(yield func(*snapshot.Tick) bool) {
		var t snapshot.Tick
		for _, stored := range r.ticks {
			t = snapshot.Tick{Time: time.Duration(stored.Time), Changes: t.Changes[:0], Swings: t.Swings[:0], Progress: t.Progress[:0]}
			_ = eachRow(stored.Changes, changeColumns, len(r.Accounts), func(i int, v []int64) {
				t.Changes = append(t.Changes, snapshot.Change{Account: uint32(i), Allocated: amount(v), InUse: amount(v[2:])})
			})
			_ = eachRow(stored.Swings, swingColumns, len(r.Accounts), func(i int, v []int64) {
				s := snapshot.Swing{Account: uint32(i), Last: amount(v), Low: amount(v).Minus(amount(v[2:])), High: amount(v[4:]), Burst: amount(v[6:])}
				s.High.Add(s.Last)
				t.Swings = append(t.Swings, s)
			})
			_ = eachRow(stored.Progress, progressColumns, len(r.processes), func(i int, v []int64) {
				t.Progress = append(t.Progress, snapshot.Progress{
					Process: r.processes[i], Allocations: v[0], Frees: v[1], Resident: v[2], Over: v[3] != 0, OlderFrees: v[4],
				})
			})
			if !yield(&t) {
				return
			}
		}
	}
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
	return readFileHeader(file) == nil
}
