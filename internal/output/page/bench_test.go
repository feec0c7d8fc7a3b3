package page

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// day has 100,000 stacks of 24 frames, each with a leaf of its own, and a tick
// each second. In each, some of the 1,000 largest stacks, and as many of any,
// replace their block by one of a random size.
func day(b *testing.B, changes int) *report.Report {
	const count, depth, large = 100_000, 24, 1000
	s, random := newStudio(b, ""), rand.New(rand.NewPCG(1, 2))
	program := &stacks.File{Path: "/bin/app", IsProgram: true}
	location := func() *stacks.Location {
		name := fmt.Sprintf("app::module%d::function_%x(Tensor const&, long)", random.IntN(100), random.Uint32())
		return &stacks.Location{File: program, Frames: []stacks.Frame{
			{Function: name, File: fmt.Sprintf("/src/app/file%d.cc", random.IntN(2000)), Line: 1 + random.IntN(900)},
		}}
	}
	path := make([]*stacks.Location, depth)
	allocate := func(i int) {
		size := uint64(1+random.IntN(4)) * uint64(512+i%64*512)
		if i%(count/large) == 0 {
			size *= 1000
		}
		s.alloc(uint64(i+1)<<32, size, event.Origin{Stack: event.StackID(i + 1)})
	}
	for i := range count {
		// Every second stack has a caller of its own too, every fourth two, and so on.
		for level := 0; level < depth && i%(1<<level) == 0; level++ {
			path[level] = location()
		}
		s.stacks.Add(stacks.Whole{Locations: append([]*stacks.Location{cuMalloc}, path...)})
		allocate(i)
	}
	for s.now < 24*time.Hour-time.Second {
		for range changes {
			allocate(random.IntN(large) * (count / large))
			allocate(random.IntN(count))
		}
		s.apply(event.Event{Op: event.Resident, Size: gib + uint64(random.IntN(mib))})
		s.pass(time.Second)
	}
	return s.report()
}

// BenchmarkDay times the page from navigation to its first full frame.
// A busy day uses up the budget for changes, and a quiet one that for stacks.
func BenchmarkDay(b *testing.B) {
	b.Run("busy", func(b *testing.B) { draw(b, day(b, 10)) })
	b.Run("quiet", func(b *testing.B) { draw(b, day(b, 1)) })
}

func draw(b *testing.B, r *report.Report) {
	var html bytes.Buffer
	start := time.Now()
	must(b, Write(&html, r))
	writing := time.Since(start)
	p := newTab(b, r, html.Bytes())
	for b.Loop() {
		p.load()
	}
	b.ReportMetric(float64(html.Len())/1e6, "MB")
	b.ReportMetric(writing.Seconds(), "s/write")
	start = time.Now()
	p.clickAt(plot, 0.5)
	p.selected()
	b.ReportMetric(time.Since(start).Seconds(), "s/click")
	p.choose("peak")
	if got, want := p.numbers("#lines tfoot")[0], totalBytes(p.export(query.Selection{At: query.Peak})); got != want || html.Len() >= 10e6 {
		b.Errorf("a page of %d bytes has a peak of %d, want %d", html.Len(), got, want)
	}
}
