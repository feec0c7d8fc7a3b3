package query

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// Difference is how the GPU memory in use at the peak of one job differs from another's. Each list has only
// what changed, with the largest change first. Categories, Layers and Stacks each add up to the whole change.
type Difference struct {
	Change
	Categories []CategoryChange
	// Layers is empty if neither job has any.
	Layers []LayerChange
	// Sizes leaves out the blocks whose sizes were rounded.
	Sizes  []SizeChange
	Stacks []StackChange
	// BeforeWarnings and AfterWarnings have those of each job, and what else a reader must know about its peak.
	BeforeWarnings, AfterWarnings warnings.List
}

// Change is what something had in use in two jobs.
type Change struct{ Before, After snapshot.Amount }

// Bytes returns how much more the second job had.
func (c Change) Bytes() int64 { return c.After.Bytes - c.Before.Bytes }

// add takes 0 for the first job and 1 for the second.
func (c *Change) add(side int, a snapshot.Amount) {
	[...]*snapshot.Amount{&c.Before, &c.After}[side].Add(a)
}

// CategoryChange is the change of one category.
type CategoryChange struct {
	Change
	Category string
}

// SizeChange is the change of the blocks of one size.
type SizeChange struct {
	Change
	Size uint64
}

// LayerChange is the change of one layer, or of all repeats of one layer. Path and Count are as in a LayerSum.
type LayerChange struct {
	Change
	Path  string
	Count int
}

// Compare returns the difference between the peaks of two jobs.
func Compare(before, after *Job) *Difference {
	peaks := [2]View{before.At(Peak).In(event.DeviceSpace).used(), after.At(Peak).In(event.DeviceSpace).used()}
	d := &Difference{
		Change:         Change{peaks[0].Totals().Used, peaks[1].Totals().Used},
		Layers:         layerChanges(peaks),
		Stacks:         stackChanges([2]*Job{before, after}, peaks),
		BeforeWarnings: before.peakWarnings(), AfterWarnings: after.peakWarnings(),
	}
	for _, p := range pair(peaks[0].ByCategory(), peaks[1].ByCategory()) {
		d.Categories = append(d.Categories, CategoryChange{p.Change, p.key})
	}
	for _, p := range pair(peaks[0].BySize(), peaks[1].BySize()) {
		d.Sizes = append(d.Sizes, SizeChange{p.Change, p.key})
	}
	d.Categories, d.Sizes = changed(d.Categories), changed(d.Sizes)
	return d
}

// paired is the groups of two jobs that have one key. A job without such a group has no largest entry.
type paired[K comparable] struct {
	Change
	key     K
	largest [2]*Entry
}

func pair[K comparable](before, after []Group[K]) (all []paired[K]) {
	positions := map[K]int{}
	for side, groups := range [][]Group[K]{before, after} {
		for _, g := range groups {
			i, known := positions[g.Key]
			if !known {
				i, positions[g.Key], all = len(all), len(all), append(all, paired[K]{key: g.Key})
			}
			all[i].add(side, g.Used)
			all[i].largest[side] = g.Largest
		}
	}
	return all
}

// changed keeps the rows whose bytes differ, and puts the largest difference first.
func changed[T interface{ Bytes() int64 }](rows []T) []T {
	rows = slices.DeleteFunc(rows, func(row T) bool { return row.Bytes() == 0 })
	slices.SortStableFunc(rows, func(a, b T) int { return cmp.Compare(max(b.Bytes(), -b.Bytes()), max(a.Bytes(), -a.Bytes())) })
	return rows
}

// layerChanges folds the repeats of a layer only after it has paired them, since each job alone might fold others.
func layerChanges(peaks [2]View) (all []LayerChange) {
	paths := map[string]string{"": noModule}
	pathOf := func(e *Entry) string {
		module := e.module()
		if paths[module] == "" {
			paths[module] = layerPath(module)
		}
		return paths[module]
	}
	single := pair(GroupBy(peaks[0], pathOf), GroupBy(peaks[1], pathOf))
	if !slices.ContainsFunc(single, func(p paired[string]) bool { return p.key != noModule }) {
		return nil
	}
	type key struct {
		path  string
		alike Change
	}
	positions := map[key]int{}
	for _, one := range single {
		var k key
		var onlyIfAlike bool
		if k.path, onlyIfAlike = repeatsPath(one.key); onlyIfAlike {
			k.alike = one.Change
		}
		i, known := positions[k]
		if known {
			all[i].Path = k.path
		} else {
			i, positions[k], all = len(all), len(all), append(all, LayerChange{Path: one.key})
		}
		all[i].Count++
		all[i].add(0, one.Before)
		all[i].add(1, one.After)
	}
	return changed(all)
}

func (j *Job) peakWarnings() (all warnings.List) {
	note := func(message string) {
		all.Add(warnings.Warning{Level: warnings.Note, Code: warnings.Other, Message: message})
	}
	if devices := len(j.UsedDevices()); devices > 1 {
		note("this is the sum of the peaks of " + quantity.Count(int64(devices), "device"))
	}
	if j.Status.Attached {
		note("this counts only what was allocated after the attach")
	}
	if j.HasFile(OOMProfile) {
		note("it ran out of memory, so it may need more than this peak")
	}
	all.Add(j.Warnings()...)
	return all
}
