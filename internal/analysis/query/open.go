package query

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// Open reads the recordings at some paths. A path may be the parent of runs' folders.
// It drops their Sequences and Watermarks. If there are several, it packs each as soon as it has been read.
func Open(paths []string) (*Job, error) { return open(paths, &recording.Shelf{}) }

// OpenWhole is Open for fit, which needs the Sequences and Watermarks. It packs nothing.
func OpenWhole(paths []string) (*Job, error) { return open(paths, nil) }

func open(paths []string, shelf *recording.Shelf) (*Job, error) {
	var all []*recording.Recording
	var notes warnings.List
	for _, path := range paths {
		found, err := openAll(path, shelf, len(paths) > 1)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			if slices.ContainsFunc(all, sameRunAs(r)) {
				return nil, fmt.Errorf("a recording in %q was already given, and would count twice", path)
			}
		}
		all = append(all, found...)
		if found[0].Path != path {
			notes.Add(warnings.SeveralRecordings.New("found %s below %s, such as %s", quantity.Count(int64(len(found)), "recording"), path, found[0].Path))
		} else if hidden := recording.Hidden(path); len(hidden) > 0 && len(paths) == 1 {
			notes.Add(warnings.SeveralRecordings.New("this is only the recording in %s itself", path).
				WithFix("to read those below it, such as " + hidden[0] + ", name their folders"))
		}
	}
	if len(all) == 0 {
		return nil, errors.New("name a folder that `vramprof run` wrote")
	}
	j := Merge(all...)
	j.Status.Warnings.Add(notes...)
	return j, nil
}

func sameRunAs(r *recording.Recording) func(*recording.Recording) bool {
	return func(o *recording.Recording) bool { return o.Run.Started == r.Run.Started && o.Run.Host == r.Run.Host }
}

// openAll takes the longest of one run's copies. A job that renames its folder leaves one.
func openAll(parent string, shelf *recording.Shelf, hasOthers bool) ([]*recording.Recording, error) {
	paths, err := recording.Find(parent)
	if err != nil {
		return nil, fmt.Errorf("cannot find all recordings below %s: %w", parent, err)
	}
	var all []*recording.Recording
	for _, path := range paths {
		r, err := recording.Open(path)
		if err != nil {
			return nil, err
		}
		if shelf != nil {
			if r.Sequences, r.Watermarks = nil, nil; hasOthers || len(paths) > 1 {
				shelf.Pack(r)
			}
		}
		if i := slices.IndexFunc(all, sameRunAs(r)); i < 0 {
			all = append(all, r)
		} else if r.Duration > all[i].Duration {
			all[i] = r
		}
	}
	return all, nil
}
