package recording_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestAPeakEachSecondIsMappedRarely(t *testing.T) {
	const seconds, blocksEach = 600, 5
	s := newStudio(t, 3)
	s.apply(event.Event{Op: event.Alloc, Address: 1 << 30, Size: 1 << 30, Origin: event.Origin{Allocator: allocators.PyTorch, Arena: true}})
	times := map[time.Duration]bool{}
	for i := range uint64(seconds * blocksEach) {
		origin := event.Origin{Allocator: allocators.PyTorch, Stack: event.StackID(i % 3)}
		s.apply(event.Event{Op: event.AllocBlock, Address: 1<<30 + i<<16, Size: 512, Origin: origin})
		if i%blocksEach == 0 {
			s.pass(time.Second)
		}
		if i%(10*blocksEach) == 0 {
			times[s.read().ArenaMaps[0].Time] = true
		}
	}
	if len(times) < 5 || len(times) > 15 {
		t.Errorf("the maps are of the times %v", times)
	}
	s.write(true)
	if diff := cmp.Diff(s.analyzer.Snapshot().ArenaMaps, s.read().ArenaMaps); diff != "" {
		t.Errorf("at the end, -analyzer +file:\n%s", diff)
	}
}

func TestAFailureIsMappedAtOnceAndWithdrawnByARetry(t *testing.T) {
	s := newStudio(t, 1)
	s.apply(event.Event{Op: event.Alloc, Address: 1 << 30, Size: 1 << 20, Origin: event.Origin{Allocator: allocators.PyTorch, Arena: true}})
	s.apply(event.Event{Op: event.AllocBlock, Address: 1 << 30, Size: 512, Origin: event.Origin{Allocator: allocators.PyTorch}})
	s.pass(time.Hour)
	s.apply(event.Event{Op: event.Fail, Size: 1 << 30, Code: event.OutOfMemory})
	s.pass(time.Second)
	if maps := s.read().ArenaMaps; len(maps) != 2 || !maps[0].AtFailure {
		t.Fatalf("the maps are %+v", maps)
	}
	s.alloc(1<<32, 1<<30, 0)
	s.free(1 << 32)
	s.write(true)
	if maps := s.read().ArenaMaps; len(maps) != 1 || maps[0].AtFailure {
		t.Errorf("the maps are %+v", maps)
	}
}
