// Package profile writes a snapshot as a pprof heap profile.
//
// It serves the vramprof command, and its interface is in terms of that
// command's internal types. To get a profile of a recording, use the
// package github.com/vramprof/vramprof.
package profile

import (
	"cmp"
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Heap returns the samples as a fully symbolized profile, laid out like Go's
// own heap profile.
func Heap(samples []snapshot.Sample, stack func(event.StackID) *stacks.Stack) *pprof.Profile {
	return Pack(len(samples), func(i int) (*snapshot.Sample, *stacks.Stack) {
		if synthetic := syntheticStack(&samples[i]); synthetic != nil {
			return &samples[i], synthetic
		}
		return &samples[i], stack(samples[i].Stack)
	}).Unpack()
}

// Packed is a heap profile whose samples take about 60 bytes each, where those of the pprof package take 2 kB.
type Packed struct {
	// Header is the profile without its samples. Its time, duration, comments and default type may be set.
	Header *pprof.Profile

	rows      []row
	locations map[*stacks.Location]*pprof.Location
}

// row is one sample of a profile.
type row struct {
	identity
	values [4]int64
}

// identity is equal for the samples that a profile adds up. Stacks that differ only in hidden frames are one stack here.
type identity struct {
	labels *labelSet
	stack  *stacks.Stack
	size   uint64
}

// Pack is like Heap, for a profile that may only need to be written. It asks for each sample, with its stack, by its position.
func Pack(count int, sample func(int) (*snapshot.Sample, *stacks.Stack)) *Packed {
	b := builder{
		Packed: &Packed{
			Header: &pprof.Profile{
				SampleType: []*pprof.ValueType{
					{Type: "alloc_objects", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"},
					{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"},
				},
				DefaultSampleType: "inuse_space",
				PeriodType:        &pprof.ValueType{Type: "space", Unit: "bytes"},
				Period:            1,
			},
			rows:      make([]row, 0, count),
			locations: map[*stacks.Location]*pprof.Location{},
		},
		positions: make(map[identity]int, count),
		labelSets: map[labelKey]*labelSet{},
		mappings:  map[*stacks.File]*pprof.Mapping{},
		functions: map[stacks.Frame]*pprof.Function{},
	}
	for i := range count {
		s, stack := sample(i)
		b.add(s, cmp.Or(syntheticStack(s), stack))
	}
	if count > 0 {
		first, _ := sample(0)
		b.describe(first)
	}
	b.addMappings()
	return b.Packed
}

// syntheticStack returns nil for a sample that is shown under a stack of its own.
func syntheticStack(s *snapshot.Sample) *stacks.Stack {
	// After an attach, the tensors in preexisting memory can have a path to their holder.
	if s.Class == event.Preexisting || s.Class == event.Cached {
		return nil
	}
	return stacks.Synthetic(s.Origin)
}

// Unpack adds the samples to the Header, and returns that. The packed profile must not be used afterward.
func (p *Packed) Unpack() *pprof.Profile {
	for _, r := range p.rows {
		sample := &pprof.Sample{Value: slices.Clone(r.values[:]), Label: make(map[string][]string, len(r.labels.values))}
		for name, value := range r.labels.values {
			sample.Label[name] = []string{value}
		}
		if r.labels.hasSize {
			sample.NumLabel = map[string][]int64{sizeLabel: {int64(r.size)}}
			sample.NumUnit = map[string][]string{sizeLabel: {sizeUnit}}
		}
		sample.Location = slices.Grow(sample.Location, len(r.stack.Locations))
		for _, l := range r.stack.Locations {
			sample.Location = append(sample.Location, p.locations[l])
		}
		p.Header.Sample = append(p.Header.Sample, sample)
	}
	return p.Header
}

type builder struct {
	*Packed
	positions map[identity]int // among the rows
	labelSets map[labelKey]*labelSet
	files     []*stacks.File
	mappings  map[*stacks.File]*pprof.Mapping
	functions map[stacks.Frame]*pprof.Function
}

func (b *builder) add(s *snapshot.Sample, stack *stacks.Stack) {
	key := labelKeyOf(s, stack)
	id := identity{b.labelSets[key], stack, s.Size}
	if id.labels == nil {
		id.labels = key.labelSet()
		b.labelSets[key] = id.labels
	}
	position, known := b.positions[id]
	if !known {
		position, b.positions[id] = len(b.rows), len(b.rows)
		b.rows = append(b.rows, row{identity: id})
		for _, l := range stack.Locations {
			b.addLocation(l)
		}
	}
	for i, value := range [...]int64{s.Allocated.Objects, s.Allocated.Bytes, s.InUse.Objects, s.InUse.Bytes} {
		b.rows[position].values[i] += value
	}
}

// describe fills in what the first sample tells about the whole profile.
func (b *builder) describe(first *snapshot.Sample) {
	// A script's stacks show nothing of its interpreter.
	if !slices.ContainsFunc(b.files, func(f *stacks.File) bool { return f.IsProgram }) {
		b.mapping(&stacks.File{Path: first.Process.Name, IsProgram: true})
	}
	if first.Space == event.ObjectSpace {
		b.Header.DefaultSampleType = "inuse_objects"
	}
	if first.Space == event.HostSpace {
		b.Header.Period = event.SampleBytes
	}
}

func (b *builder) addLocation(l *stacks.Location) {
	if b.locations[l] != nil {
		return
	}
	location := &pprof.Location{ID: uint64(len(b.Header.Location) + 1), Address: l.Address}
	if l.File != nil {
		location.Mapping = b.mapping(l.File)
	}
	for _, frame := range l.Frames {
		location.Line = append(location.Line, pprof.Line{Function: b.function(frame), Line: int64(frame.Line)})
	}
	b.locations[l] = location
	b.Header.Location = append(b.Header.Location, location)
}

func (b *builder) function(frame stacks.Frame) *pprof.Function {
	frame.Line = 0
	if b.functions[frame] == nil {
		b.functions[frame] = &pprof.Function{
			ID:   uint64(len(b.Header.Function) + 1),
			Name: text(frame.Function), SystemName: text(frame.SystemName),
			Filename: text(frame.File), StartLine: int64(frame.StartLine),
		}
		b.Header.Function = append(b.Header.Function, b.functions[frame])
	}
	return b.functions[frame]
}

// addressLimit is the end of every mapping. Addresses are as linked, so that
// profiles of different processes and runs merge.
const addressLimit = 1 << 47

func (b *builder) mapping(file *stacks.File) *pprof.Mapping {
	if b.mappings[file] == nil {
		// The flags keep pprof from looking for names in whatever file has that path now.
		b.mappings[file] = &pprof.Mapping{
			Limit: addressLimit, File: text(file.Path), BuildID: file.BuildID,
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
		b.files = append(b.files, file)
	}
	return b.mappings[file]
}

// addMappings puts a program first, since pprof names the profile after that.
func (b *builder) addMappings() {
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(b.files, func(x, y *stacks.File) int { return cmp.Compare(rank[x.IsProgram], rank[y.IsProgram]) })
	for i, file := range b.files {
		b.mappings[file].ID = uint64(i + 1)
		b.Header.Mapping = append(b.Header.Mapping, b.mappings[file])
	}
}

// text makes a string valid for protocol buffers, which strict readers insist on.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
