package query

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// maxDrifts keeps a job of many processes from filling the screen.
const maxDrifts = 6

// Warnings returns all that users must know about the numbers, the most serious first.
func (j *Job) Warnings() warnings.List {
	var all warnings.List
	s := j.Status
	if s.Lost > 0 {
		all.Add(warnings.LostEvents.New("%s lost because vramprof could not keep up, so the numbers may be too high or too low",
			quantity.Count(int64(s.Lost), "event")).WithFix("with eBPF, run again with --lossless"))
	}
	all.Add(s.Warnings...)
	for _, d := range j.Drifts[:min(len(j.Drifts), maxDrifts)] {
		all.Add(warnings.AllocatorMismatch.New("in process %d, %s's own count has differed from vramprof's by %s",
			d.Process.PID, d.Allocator.Name(), quantity.Count(d.Bytes, "byte")))
	}
	for _, f := range j.Fallbacks {
		all.Add(fallbackWarning(f))
	}
	if !s.SawCall {
		all.Add(noCallWarning(s))
	}
	if s.Running > 0 && !s.Attached && !s.Live {
		all.Add(warnings.StillRunning.New("at least %s outlived the command, and the profile ends here",
			quantity.Count(int64(s.Running), "process")).WithFix("to cover more, make the command wait"))
	}
	if j.RefusedFrees > 0 {
		all.Add(warnings.UnmatchedFree.New("CUDA refused %s, so that memory is still counted", quantity.Count(j.RefusedFrees, "free")))
	}
	if j.UnknownFrees > 0 {
		all.Add(warnings.UnmatchedFree.New("%s named memory whose allocation was not seen", quantity.Count(j.UnknownFrees, "free")))
	}
	if j.ExportedBytes > 0 {
		all.Add(warnings.SharedMemory.New("%s was exported and then released; it is not counted, but stays on the GPU while a shared handle is open",
			quantity.Bytes(j.ExportedBytes)))
	}
	return slices.Concat(all.Only(warnings.Incomplete), all.Only(warnings.Suspect), all.Only(warnings.Note))
}

func noCallWarning(s snapshot.Status) warnings.Warning {
	const seen = "no CUDA call was seen"
	switch code := warnings.NoCUDACall; {
	case s.Attached && s.SawLibrary:
		return code.New(seen + " since the attach; the program may be idle, or reusing memory that it had")
	case len(s.Warnings.Only(warnings.Incomplete)) > 0:
		return code.New(seen) // the calls may be just what was missed
	case s.Live && !s.Attached:
		return code.New("no CUDA call yet")
	case s.Attached:
		return code.New(seen + ", and none of the traced processes has loaded a CUDA library")
	case s.SawLibrary:
		return code.New(seen + ", though a CUDA library was loaded; the program may have found no GPU, or may not need one")
	default:
		return code.New(seen + ", and no process loaded a CUDA library").
			WithFix("if the command only sends the work to a daemon or a container, start vramprof there")
	}
}

var faults = map[snapshot.Fault]string{
	snapshot.NoBlock:      "it took memory from CUDA and reported no block",
	snapshot.StrayFree:    "it reported a free that named no block",
	snapshot.Overlap:      "it reported blocks that overlap",
	snapshot.OverReserved: "it reported more in use than it had reserved",
}

// fallbackWarning does not name the process, because a job's processes share a build.
func fallbackWarning(f snapshot.Fallback) warnings.Warning {
	w := warnings.PoolNotFollowed.New("this build of %s has no hook that works: %s; the profile shows its allocator's arenas and not the arrays in them",
		f.Allocator.Owners(), cmp.Or(faults[f.Fault], string(f.Fault)))
	// If the hook was never called, all figures come from CUDA's calls, and are right.
	if f.Fault == snapshot.NoBlock {
		return w
	}
	return warnings.AllocatorMismatch.New("%s, and the figures from before vramprof noticed this may be wrong", w.Message)
}
