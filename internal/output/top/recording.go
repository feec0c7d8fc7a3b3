package top

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const (
	earlierMoments = 24
	// A run appends every second, unless it changes very much.
	maxSilence = 10 * time.Second
)

// recordingFile is a run.vram, or all those below a folder. They may still be growing.
type recordingFile struct {
	path string

	seen    map[string]os.FileInfo // by the path that was opened
	started time.Time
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
		if info := files[path]; info != nil && time.Since(info.ModTime()) > maxSilence {
			which := "the recording"
			if path != f.path {
				which += " in " + text.Printable(path)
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
		info, err := os.Stat(filepath.Join(path, recording.FileName))
		if err != nil {
			info, err = os.Stat(path)
		}
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() && !info.IsDir() {
			return nil, fmt.Errorf("%s is not a regular file, so top cannot read it repeatedly; name a folder that `vramprof run` wrote", path)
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
	j, err := query.Open([]string{f.path})
	if err != nil {
		return nil, err
	}
	f.unfinished = nil
	for _, r := range j.Recordings {
		if !r.Complete {
			f.unfinished = append(f.unfinished, r.Path)
		}
	}
	if f.last == nil || !j.Started().Equal(f.started) {
		earlier = laterHalf(j)
	}
	f.started, f.last = j.Started(), present(j, len(f.unfinished) == 0)
	return earlier, nil
}

// present reads the last tick, at which a process that has ended holds nothing. Once all
// recordings have ended, it reads what each process held before its teardown instead.
func present(j *query.Job, ended bool) *reading {
	moment, state := query.Moment(j.Duration()), "recording for "
	if ended {
		moment, state = query.End, "ended after "
	}
	r := newReading(j.At(moment).In(event.DeviceSpace), j.Warnings(), j.Started().Add(j.Duration()))
	r.state, r.models, r.endedAt = state+quantity.Duration(j.Duration()), map[device]deviceModel{}, map[process]time.Time{}
	for _, d := range j.Devices {
		if ended {
			d.Capacity = 0 // the processes may have held their shares one after another
		}
		r.models[deviceOf(j.Host(d.Device), d.Device)] = deviceModel{d.Name, d.Capacity, d.Reserved}
	}
	if ended {
		for p, at := range j.Ends() {
			// An exec can leave two processes that look the same.
			if end := j.Started().Add(at); end.After(r.endedAt[process(*p)]) {
				r.endedAt[process(*p)] = end
			}
		}
	}
	return r
}

// laterHalf leaves the first half out, where loading and warming up would hide a leak's growth.
func laterHalf(j *query.Job) (readings []*reading) {
	var times []time.Duration
	for i := range time.Duration(earlierMoments) {
		times = append(times, j.Duration()/2+j.Duration()/2/earlierMoments*i)
	}
	for at, view := range j.Over(snapshot.Used, times...) {
		r := newReading(view.In(event.DeviceSpace), nil, j.Started().Add(at))
		r.isFirst, r.profile = len(readings) == 0, nil // only the present is ever saved
		readings = append(readings, r)
	}
	return readings
}
