package analyzer_test

import (
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestRefusalsThatLibrariesExpect(t *testing.T) {
	type events = []event.Event
	virtual := event.Origin{Device: devices[0], Stack: 1, Kind: event.VMM}
	refuse := func(code uint32) event.Event {
		return event.Event{Op: event.Fail, Origin: virtual, Function: "cuMemCreate", Code: code, Size: 100}
	}
	create := func(thread uint32, size uint64) event.Event {
		return event.Event{Op: event.Create, Origin: virtual, Thread: thread, Handle: 1, Size: size}
	}
	for name, c := range map[string]struct {
		events events
		want   int64
	}{
		"not permitted":            {events{refuse(800), create(0, 100)}, 0},
		"three tries":              {events{refuse(801), refuse(1), create(0, 100)}, 0},
		"then out of memory":       {events{refuse(801), refuse(event.OutOfMemory)}, 1},
		"another error":            {events{refuse(700), create(0, 100)}, 1},
		"another size":             {events{refuse(801), create(0, 200), create(0, 100)}, 1},
		"another thread":           {events{refuse(801), create(9, 100), {Op: event.Exit}}, 1},
		"no second try":            {events{refuse(801), clock(time.Minute)}, 1},
		"the recording ends first": {events{refuse(801), {Op: event.Finish}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var a analyzer.Analyzer
			if c.want == 0 {
				c.events = append(c.events, event.Event{Op: event.Finish})
			}
			var got int64
			for _, f := range replay(&a, c.events...).Failures {
				got += f.Count
			}
			if got != c.want {
				t.Errorf("%d failures are listed, want %d", got, c.want)
			}
		})
	}
}
