package profile_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"
	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/profile"
)

var (
	app = &stacks.File{Path: "/bin/app", IsProgram: true}
	gpu = &event.Device{Index: 3, UUID: "GPU-a"}
)

func location(file *stacks.File, address uint64, function string) *stacks.Location {
	return &stacks.Location{File: file, Address: address, Frames: []stacks.Frame{{Function: function, File: function + ".c", Line: 7}}}
}

// reread returns the profile as pprof has it after loading and merging it.
func reread(t *testing.T, p *pprof.Profile) *pprof.Profile {
	t.Helper()
	var data bytes.Buffer
	err := p.Write(&data)
	if err == nil {
		p, err = pprof.Parse(&data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p.Compact()
}

func TestLabelsAndValues(t *testing.T) {
	stack := &stacks.Stack{Category: stacks.Gradients, Op: "Mm", Locations: []*stacks.Location{
		location(&stacks.File{Path: "/lib/x.so"}, 1, "leaf"), location(app, 1, "main"),
	}}
	process := &event.Process{PID: 42, Name: "train", Rank: "1", Host: "node"}
	used := snapshot.Sample{
		Process: process, Origin: event.Origin{Device: gpu, Stack: 1, Kind: event.VMM, Allocator: allocators.PyTorch}, Size: 10,
		Allocated: snapshot.Amount{Objects: 3, Bytes: 30}, InUse: snapshot.Amount{Objects: 2, Bytes: 20},
	}
	alike := used
	alike.Stack = 2
	cached := snapshot.Sample{
		Process: process, InUse: snapshot.Amount{Bytes: 5},
		Origin: event.Origin{Device: &event.Device{Index: event.UnknownIndex}, Allocator: allocators.CuPy, Arena: true},
	}
	p := reread(t, profile.Heap([]snapshot.Sample{used, alike, cached}, func(event.StackID) *stacks.Stack { return stack }))

	got := []string{p.Mapping[0].File, p.DefaultSampleType}
	for _, kind := range p.SampleType {
		got = append(got, kind.Type+"/"+kind.Unit)
	}
	for _, s := range p.Sample {
		got = append(got, fmt.Sprintln(s.Location[0].Line[0].Function.Name, s.Value, s.NumLabel), fmt.Sprint(s.Label))
	}
	want := []string{
		"/bin/app", "inuse_space", "alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes",
		"leaf [6 60 4 40] map[bytes:[10]]\n",
		"map[allocator:[pytorch] category:[gradients] device:[3] gpu_uuid:[GPU-a] host:[node] kind:[vmm] op:[Mm] " +
			"pid:[42] process:[train] rank:[1] state:[used]]",
		"[cached by CuPy] [0 0 0 5] map[]\n",
		"map[allocator:[cupy] device:[unknown] host:[node] kind:[linear] pid:[42] process:[train] rank:[1] state:[cached]]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestStringsAreValidUTF8(t *testing.T) {
	const bad = "caf\xe9"
	stack := &stacks.Stack{Op: bad, Locations: []*stacks.Location{location(&stacks.File{Path: bad}, 1, bad)}}
	sample := snapshot.Sample{
		Process: &event.Process{Name: bad, Rank: bad, Host: bad}, Origin: event.Origin{Device: gpu}, InUse: snapshot.Amount{Bytes: 1},
	}
	text := reread(t, profile.Heap([]snapshot.Sample{sample}, func(event.StackID) *stacks.Stack { return stack })).String()
	if !utf8.ValidString(text) {
		t.Errorf("got %q", text)
	}
}

func TestAPackedProfileIsWrittenAsPprofWouldWriteIt(t *testing.T) {
	processes := []*event.Process{{PID: 1, Name: "bytes"}, {PID: 2, Name: "caf\xe9", Rank: "main"}}
	paths := []*stacks.Stack{
		{},
		{Op: "Mm", Locations: []*stacks.Location{location(nil, 0, "leaf")}},
		{Category: stacks.Gradients, Locations: slices.Repeat([]*stacks.Location{location(app, 1, "f"), location(app, 2, "main")}, 100)},
	}
	samples := rapid.SliceOf(rapid.Custom(func(t *rapid.T) snapshot.Sample {
		return snapshot.Sample{
			Process: rapid.SampledFrom(processes).Draw(t, "process"), Size: rapid.Uint64().Draw(t, "size"),
			InUse: snapshot.Amount{Objects: 1, Bytes: rapid.Int64().Draw(t, "bytes")},
			Origin: event.Origin{
				Device: gpu, Stack: event.StackID(rapid.IntRange(0, len(paths)-1).Draw(t, "stack")),
				Class:  rapid.SampledFrom([]event.Class{event.Allocation, event.Remainder}).Draw(t, "class"),
				Labels: event.Labels{}.With(event.RangeLabel, rapid.String().Draw(t, "range")),
			},
		}
	}))
	rapid.Check(t, func(t *rapid.T) {
		all := samples.Draw(t, "samples")
		p := profile.Pack(len(all), func(i int) (*snapshot.Sample, *stacks.Stack) { return &all[i], paths[all[i].Stack] })
		p.Header.TimeNanos, p.Header.Comments = 1, []string{"state", "", "a note"}
		written := func(write func(io.Writer) error) string {
			var data bytes.Buffer
			err := write(&data)
			read, parseErr := pprof.Parse(&data)
			if err != nil || parseErr != nil {
				t.Fatal(err, parseErr)
			}
			return read.String()
		}
		got := written(p.Write)
		if diff := cmp.Diff(written(p.Unpack().Write), got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestManyStacksStayExact(t *testing.T) {
	const count, base = 100_000, 1 << 40
	process, root := &event.Process{PID: 1}, location(app, 0, "main")
	samples := make([]snapshot.Sample, count)
	for i := range samples {
		amount := snapshot.Amount{Objects: 1, Bytes: base + int64(i)}
		samples[i] = snapshot.Sample{Process: process, Origin: event.Origin{Device: gpu, Stack: event.StackID(i)}, InUse: amount}
	}
	p := reread(t, profile.Heap(samples, func(id event.StackID) *stacks.Stack {
		return &stacks.Stack{Locations: []*stacks.Location{location(app, uint64(id), "f"), root}}
	}))
	wrong := slices.IndexFunc(p.Sample, func(s *pprof.Sample) bool { return s.Value[3] != base+int64(s.Location[0].Address) })
	if len(p.Sample) != count || wrong >= 0 {
		t.Errorf("there are %d samples, and the first wrong one is %d", len(p.Sample), wrong)
	}
}
