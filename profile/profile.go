// Package profile writes a snapshot as a pprof heap profile.
//
// It serves the vramprof command, and its interface is in terms of that
// command's internal types. To get a profile of a recording, use the
// package github.com/vramprof/vramprof.
package profile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Heap returns the samples as a fully symbolized profile, laid out like Go's
// own heap profile.
func Heap(samples []snapshot.Sample, stack func(event.StackID) *stacks.Stack) *pprof.Profile {
	b := builder{
		Profile: &pprof.Profile{
			SampleType: []*pprof.ValueType{
				{Type: "alloc_objects", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"},
				{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"},
			},
			DefaultSampleType: "inuse_space",
			PeriodType:        &pprof.ValueType{Type: "space", Unit: "bytes"},
			Period:            1,
		},
		mappings:  map[*stacks.File]*pprof.Mapping{},
		locations: map[*stacks.Location]*pprof.Location{},
		functions: map[stacks.Frame]*pprof.Function{},
	}
	// Stacks that differ only in hidden frames are one stack here.
	type key struct {
		snapshot.Sample
		stack *stacks.Stack
	}
	merged := map[key]*pprof.Sample{}
	for _, s := range samples {
		k := key{snapshot.Sample{Process: s.Process, Origin: s.Origin, Size: s.Size}, stacks.Synthetic(s.Origin)}
		// After an attach, the tensors in preexisting memory can have a path to their holder.
		if k.stack == nil || s.Class == event.Preexisting || s.Class == event.Cached {
			k.stack = stack(s.Stack)
		}
		k.Stack, k.Pool = 0, 0
		if merged[k] == nil {
			merged[k] = b.sample(&s, k.stack)
		}
		for i, value := range []int64{s.Allocated.Objects, s.Allocated.Bytes, s.InUse.Objects, s.InUse.Bytes} {
			merged[k].Value[i] += value
		}
	}
	// A script's stacks show nothing of its interpreter.
	if len(samples) > 0 && !slices.ContainsFunc(b.files, func(f *stacks.File) bool { return f.IsProgram }) {
		b.mapping(&stacks.File{Path: samples[0].Process.Name, IsProgram: true})
	}
	if len(samples) > 0 && samples[0].Space == event.ObjectSpace {
		b.DefaultSampleType = "inuse_objects"
	}
	if len(samples) > 0 && samples[0].Space == event.HostSpace {
		b.Period = event.SampleBytes
	}
	b.addMappings()
	return b.Profile
}

type builder struct {
	*pprof.Profile
	files     []*stacks.File
	mappings  map[*stacks.File]*pprof.Mapping
	locations map[*stacks.Location]*pprof.Location
	functions map[stacks.Frame]*pprof.Function
}

func (b *builder) sample(s *snapshot.Sample, stack *stacks.Stack) *pprof.Sample {
	sample := &pprof.Sample{
		Value: make([]int64, len(b.SampleType)),
		Label: map[string][]string{},
	}
	labels := map[string]string{
		"state": string(s.State()), "category": stack.Category, "op": stack.Op, "rank": s.Process.Rank,
		"device": s.Device.Label(), "gpu_uuid": s.Device.UUID, "mig_uuid": s.Device.MIGUUID,
		"host": s.Process.Host, "pid": strconv.Itoa(int(s.Process.PID)), "process": s.Process.Name,
		"container": s.Process.Container, "pod": s.Process.Pod, "namespace": s.Process.Namespace,
	}
	if s.HasAllocator() {
		labels["allocator"], labels["kind"] = s.Allocator.Label(), s.Kind.String()
	}
	if s.Space == event.ObjectSpace {
		labels["object"], labels["category"] = s.Class.String(), ""
	}
	if s.Space == event.HostSpace {
		labels["device"] = ""
	} else if s.State() == snapshot.StateUsed {
		sample.NumLabel = map[string][]int64{"bytes": {int64(s.Size)}}
		sample.NumUnit = map[string][]string{"bytes": {"bytes"}}
	}
	for name, value := range s.Labels.All() {
		// The other outputs go by the sample's fields, so those win. Only a newer recording's kind is not among them.
		if _, isBuiltIn := labels[name]; !isBuiltIn || name == "kind" {
			labels[name] = value
		}
	}
	for name, value := range labels {
		if value != "" {
			sample.Label[text(name)] = []string{text(value)}
		}
	}
	for _, location := range stack.Locations {
		sample.Location = append(sample.Location, b.location(location))
	}
	b.Sample = append(b.Sample, sample)
	return sample
}

func (b *builder) location(l *stacks.Location) *pprof.Location {
	if known := b.locations[l]; known != nil {
		return known
	}
	location := &pprof.Location{ID: uint64(len(b.Location) + 1), Address: l.Address}
	if l.File != nil {
		location.Mapping = b.mapping(l.File)
	}
	for _, frame := range l.Frames {
		location.Line = append(location.Line, pprof.Line{Function: b.function(frame), Line: int64(frame.Line)})
	}
	b.locations[l] = location
	b.Location = append(b.Location, location)
	return location
}

func (b *builder) function(frame stacks.Frame) *pprof.Function {
	frame.Line = 0
	if b.functions[frame] == nil {
		b.functions[frame] = &pprof.Function{
			ID:   uint64(len(b.Function) + 1),
			Name: text(frame.Function), SystemName: text(frame.SystemName),
			Filename: text(frame.File), StartLine: int64(frame.StartLine),
		}
		b.Function = append(b.Function, b.functions[frame])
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
		b.Mapping = append(b.Mapping, b.mappings[file])
	}
}

// text makes a string valid for protocol buffers, which strict readers insist on.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
