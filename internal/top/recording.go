package top

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/outdir"
	"github.com/vramprof/vramprof/internal/quantity"
	"github.com/vramprof/vramprof/internal/recording"
	"github.com/vramprof/vramprof/internal/report"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/summary"
)

const (
	// Each earlier moment costs a replay, so a large recording gets fewer.
	maxEarlier    = 24
	earlierBudget = time.Second
	// A run appends every second, unless it changes very much.
	silence = 10 * time.Second
)

// recordingFile is a run.vram, or all those below a folder. They may still be growing.
type recordingFile struct {
	path string

	seen    map[string]os.FileInfo // by the path that was opened
	started int64
	// unfinished has the paths of the recordings that have no end.
	unfinished []string
	last       *reading
}

func (f *recordingFile) String() string { return f.path }

func (f *recordingFile) read(context.Context) ([]*reading, error) {
	files, err := f.stat()
	if err != nil {
		return nil, err
	}
	var earlier []*reading
	if len(files) == 0 || !maps.EqualFunc(files, f.seen, isUnchanged) {
		if earlier, err = f.load(); err != nil {
			return nil, err
		}
		f.seen = files
	}
	now := *f.last
	for _, path := range f.unfinished {
		if info := files[path]; info != nil && time.Since(info.ModTime()) > silence {
			which := "the recording"
			if path != f.path {
				which += " in " + summary.Printable(path)
			}
			now.state = "no end"
			now.warnings = slices.Insert(slices.Clone(now.warnings), 0, fmt.Sprintf(
				"incomplete: %s has no end, and was last written %s ago; it may have been cut short",
				which, quantity.Duration(time.Since(info.ModTime()).Truncate(time.Second))))
		}
	}
	return append(earlier, &now), nil
}

// stat leaves out what is missing, which load explains.
func (f *recordingFile) stat() (map[string]os.FileInfo, error) {
	paths, _ := recording.Find(f.path)
	files := map[string]os.FileInfo{}
	for _, path := range paths {
		info, err := os.Stat(filepath.Join(path, outdir.Recording))
		if err != nil {
			info, err = os.Stat(path)
		}
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() && !info.IsDir() {
			return nil, fmt.Errorf("%s is not a file that can be read again and again; name a folder that `vramprof run` wrote", path)
		}
		files[path] = info
	}
	return files, nil
}

func isUnchanged(a, b os.FileInfo) bool {
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// load reads the present into last. For a recording that is new to us, it also
// returns earlier moments.
func (f *recordingFile) load() (earlier []*reading, err error) {
	r, err := report.Open([]string{f.path})
	if err != nil {
		return nil, err
	}
	start, read, started := time.Now(), readFinished, r.Recordings()[0].Run.Started
	var unfinished []string
	for _, rec := range r.Recordings() {
		if !rec.Complete {
			read, unfinished = readUnfinished, append(unfinished, rec.Path)
		}
	}
	now, err := read(r)
	if err != nil {
		return nil, err
	}
	if f.last == nil || started != f.started {
		if earlier, err = laterHalf(r, int(min(max(earlierBudget/(time.Since(start)+1), 1), maxEarlier))); err != nil {
			return nil, err
		}
		earlier[0].isFirst = true
	}
	f.started, f.unfinished, f.last = started, unfinished, now
	return earlier, nil
}

// readUnfinished returns the last tick, at which a process that has ended holds nothing.
func readUnfinished(r *report.Report) (*reading, error) {
	now, err := readMoment(r, r.Duration().String())
	if err != nil {
		return nil, err
	}
	now.state, now.models = "recording for "+quantity.Duration(r.Duration()), map[device]deviceModel{}
	for _, rec := range r.Recordings() {
		for _, d := range rec.Devices {
			now.models[device{rec.Run.Host, d.Label(), d.UUID, d.MIGUUID}] = deviceModel{d.Name, d.Capacity, d.Reserved}
		}
		if !rec.Complete {
			// Having no end, the last of the reasons, is no fault of a run that is being watched.
			unfinished := "incomplete: " + rec.Status.Incomplete[len(rec.Status.Incomplete)-1]
			now.warnings = slices.DeleteFunc(now.warnings, func(w string) bool { return w == unfinished })
		}
	}
	return now, nil
}

// readFinished returns what each process held before its teardown.
func readFinished(r *report.Report) (*reading, error) {
	end, err := readMoment(r, "end")
	if err != nil {
		return nil, err
	}
	end.state, end.models = "ended after "+quantity.Duration(r.Duration()), map[device]deviceModel{}
	for _, rec := range r.Recordings() {
		for _, d := range rec.Devices {
			// With no capacity: the processes may have held their shares one after another.
			end.models[device{rec.Run.Host, d.Label(), d.UUID, d.MIGUUID}] = deviceModel{name: d.Name, reserved: d.Reserved}
		}
	}
	end.endedAt = map[string]time.Time{}
	started := time.Unix(0, r.Recordings()[0].Run.Started)
	for tick := range r.Ticks() {
		for _, p := range tick.Progress {
			pid := fmt.Sprint(p.Process.PID)
			if !p.Over {
				delete(end.endedAt, pid)
			} else if _, known := end.endedAt[pid]; !known {
				end.endedAt[pid] = started.Add(tick.Time)
			}
		}
	}
	return end, nil
}

// laterHalf leaves the first half out, where loading and warming up would hide
// a leak's growth.
func laterHalf(r *report.Report, moments int) ([]*reading, error) {
	var readings []*reading
	half := r.Duration() / 2
	for i := range moments {
		at, err := readMoment(r, (half + half/time.Duration(moments)*time.Duration(i)).String())
		if err != nil {
			return nil, err
		}
		readings = append(readings, at)
	}
	return readings, nil
}

func readMoment(r *report.Report, at string) (*reading, error) {
	p, err := r.Export(report.Selection{At: at, Part: (*snapshot.Sample).OnDevice})
	if err != nil {
		return nil, err
	}
	return newReading(p, time.Unix(0, p.TimeNanos)), nil
}
