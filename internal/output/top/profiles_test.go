package top

import (
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/query"
)

const mib = 1 << 20

// block is a sample of one block. Frames are "function" or "function@file",
// leaf first, and labels are "name=value".
type block struct {
	bytes  int64
	frames []string
	labels []string
}

func held(bytes int64, function string, labels ...string) block {
	return block{bytes, []string{function, "main"}, labels}
}

func heapOf(blocks ...block) *pprof.Profile {
	p := &pprof.Profile{Period: 1, PeriodType: &pprof.ValueType{Type: "space", Unit: "bytes"}}
	python := &pprof.Mapping{ID: 1, File: "[python]"}
	p.Mapping = append(p.Mapping, python)
	for _, name := range []string{"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"} {
		p.SampleType = append(p.SampleType, &pprof.ValueType{Type: name})
	}
	for _, b := range blocks {
		s := &pprof.Sample{Value: []int64{7, 7 * b.bytes, 1, b.bytes}, Label: map[string][]string{}}
		for _, l := range append([]string{"host=node", "device=0", "pid=10", "process=app", "state=used"}, b.labels...) {
			name, value, _ := strings.Cut(l, "=")
			s.Label[name] = []string{value}
		}
		for _, frame := range b.frames {
			id := uint64(len(p.Function) + 1)
			name, file, _ := strings.Cut(frame, "@")
			function := &pprof.Function{ID: id, Name: name, Filename: file}
			location := &pprof.Location{ID: id, Line: []pprof.Line{{Function: function, Line: 5}}}
			if strings.HasSuffix(file, ".py") {
				location.Mapping = python
			}
			p.Function, p.Location, s.Location = append(p.Function, function), append(p.Location, location), append(s.Location, location)
		}
		p.Sample = append(p.Sample, s)
	}
	return p
}

func readingAt(second int, blocks ...block) *reading {
	return readingOf(heapOf(blocks...), time.Unix(int64(second), 0))
}

func readingOf(p *pprof.Profile, at time.Time) *reading {
	view, warnings := query.FromProfile(p)
	return newReading(view, warnings, at)
}
