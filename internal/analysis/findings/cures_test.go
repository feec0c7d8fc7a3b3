package findings_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// queueAfterAttach replaces the 200 entries that a queue had before the attach.
func queueAfterAttach(steps int) func(*program) {
	return func(p *program) {
		var ring [200]uint64
		for i := range ring {
			ring[i] = 1<<60 + uint64(i)
		}
		p.emit(event.Event{Op: event.Attach})
		p.train(steps, 1, func(i int) {
			p.free(ring[i%len(ring)])
			ring[i%len(ring)] = p.alloc("keep", mib)
		})
	}
}

func TestFollowingAdviceOnGrowth(t *testing.T) {
	steady := func(steps int) func(*program) { return leakIf(steps, func(*program, int) bool { return true }) }
	for _, row := range []struct {
		code   string
		before func(*program)
		after  scenario
	}{
		{"reuse_object", leakObjects(event.Module), scenario{"one_module", "", func(p *program) {
			p.create(event.Module, "make")
			p.train(30, 1, nothing)
		}}},
		{"free_sooner", collected(500, 100, (*program).work), scenario{"freed_each_step", "", collected(500, 1, (*program).work)}},
		{"run_longer", infer(3, sameSize, keepsResult), scenario{"a_leak", "leak at result", infer(10, sameSize, keepsResult)}},
		{"run_longer", queue(4, 4, func(*program) int { return mib }), scenario{"a_queue", "", queue(10, 4, func(*program) int { return mib })}},
		{"run_lossless", func(p *program) { p.status.Lost = 1; steady(50)(p) }, scenario{"nothing_lost", "leak at keep", steady(50)}},
		{"profile_less", func(p *program) {
			p.status.Warnings.Add(warnings.LimitReached.New("there was too much"))
			steady(500)(p)
		}, scenario{"within_the_limits", "leak at keep", steady(50)}},
		{"stay_attached", queueAfterAttach(200), scenario{"turned_over", "", queueAfterAttach(600)}},
	} {
		t.Run(row.code+"/"+row.after.name, func(t *testing.T) {
			all := findings.Find(record(t, time.Minute, 0, row.before), findings.All)
			if !slices.ContainsFunc(all, func(f findings.Finding) bool { return len(f.Advice) > 0 && f.Advice[0].Code == row.code }) {
				t.Errorf("no finding has this advice first: %+v", all)
			}
			row.after.wantIn(t, record(t, time.Minute, 0, row.after.run), "a minute")
		})
	}
}
