package fit

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// checkRuns takes runs in the order of their batches.
func checkRuns(runs []Run) error {
	for i, run := range runs {
		for _, other := range runs[:i] {
			if a, b := run.Recordings[0].Run, other.Recordings[0].Run; a.Started == b.Started && a.Host == b.Host {
				return fmt.Errorf("%s and %s are the same run; record one run for each batch size", other.Name, run.Name)
			}
			if run.Batch == other.Batch {
				return fmt.Errorf("the batch size %d is given twice, in %s and %s", run.Batch, other.Name, run.Name)
			}
		}
		if reason := flawOf(run); reason != "" {
			return fmt.Errorf("%s %s", run.Name, reason)
		}
	}
	return nil
}

// flawOf says why a run does not show what its batch needs. It goes on from the run's name, and is empty for a good run.
func flawOf(run Run) string {
	if run.Status.Attached {
		return "began with an attach, so it lacks the earlier allocations; record it with `vramprof run`"
	}
	for _, w := range run.Warnings() {
		if w.Level != warnings.Note || w.Code == warnings.PoolNotFollowed || w.Code == warnings.StillRunning {
			return "does not show all allocations: " + w.Text()
		}
	}
	if slices.ContainsFunc(run.Recordings, isOld) {
		return "was recorded by an older vramprof, which did not keep the order of allocations; record it again"
	}
	if len(run.OOMs()) > 0 {
		return "ran out of memory, so it does not show all that its batch needs; record smaller batches"
	}
	if i := slices.IndexFunc(run.Recordings, hasFailed); i >= 0 {
		return fmt.Sprintf("ended with the status %d, so it may lack a part of the step", run.Recordings[i].Exit.Status)
	}
	if !run.HasMemory() {
		return "allocated no GPU memory"
	}
	for _, f := range run.Findings() {
		switch amount := quantity.Bytes(f.Bytes); {
		case f.Space() != event.DeviceSpace:
		case f.IsGrowth():
			return "has a leak of " + amount + ", so what fits depends on the number of steps; fix what `vramprof report` shows first"
		case f.Kind == findings.FreedLate:
			return "frees " + amount + " late, so its peak depends on the garbage collector; fix what `vramprof report` shows first"
		case f.Kind == findings.HeldAtExit && f.Evidence.Uncertain:
			return "may have a leak: " + amount + " was still growing at its end; record at least 10 steps"
		}
	}
	return ""
}

// hasFailed accepts a run that the user stopped, because that is the easy way to record a few steps of a long job.
func hasFailed(r *recording.Recording) bool {
	const bySignal = 128
	return r.Exit != nil && !slices.Contains([]int{0, bySignal + int(syscall.SIGINT), bySignal + int(syscall.SIGTERM)}, r.Exit.Status)
}

func isOld(r *recording.Recording) bool {
	return len(r.Sequences) == 0 && slices.ContainsFunc(r.Devices, hasPeak)
}
