package findings

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// leastHostGrowth is more than the shim's shared memory, which becomes resident
// page by page, and is much more than a tenth of a small process.
const leastHostGrowth = 16 << 20

// hostGrowth is what the advice for that finding depends on.
type hostGrowth struct {
	*Finding
	isSampled bool
}

// ofHost finds growth of resident memory in processes whose GPU memory does not grow.
func ofHost(r *recording.Recording, t *timeline, known []Finding) []Finding {
	var all []Finding
	for _, p := range t.processes {
		g, base := t.lives[p].residentGrowth(r)
		if g.verdict != growing && r.Run.SamplesHost {
			g, base = t.lives[p].sampledGrowth(r)
		}
		if g.verdict != growing || g.gain.Bytes < leastHostGrowth || g.gain.Bytes*outsideShare < base {
			continue
		}
		var pinned int64
		var onDevice bool
		for _, f := range known {
			if f.Process == p && f.IsGrowth() && f.Device != nil {
				onDevice = true
			} else if f.Process == p && f.Kind == Leak {
				pinned += f.Bytes
			}
		}
		// Whoever asks for samples wants to know of the host in any case.
		if onDevice && !r.Run.SamplesHost {
			continue
		}
		// Pinned memory is resident too. If it is the growth and yet no leak, a cache is filling.
		if 2*pinned < g.gain.Bytes && 2*pinnedGain(r, p, g) >= g.gain.Bytes {
			continue
		}
		f := Finding{Kind: HostGrowth, Bytes: g.gain.Bytes, Process: p}
		words := "This is not a GPU leak: resident host memory grew by %s%s, while GPU memory did not."
		if onDevice {
			words = "Resident host memory grew by %s%s."
		}
		f.What = fmt.Sprintf(words, quantity.Bytes(g.gain.Bytes), pace(&f.Evidence, g))
		if 2*t.lives[p].growthAfterAllocations() >= g.gain.Bytes {
			f.What += " The process allocated nothing on the GPU meanwhile, so it may only be loading or saving data."
		}
		if f.Evidence.Pinned = 2*pinned >= g.gain.Bytes; f.Evidence.Pinned {
			known = slices.Clone(known)
			BySize(known)
			f.Stack = known[slices.IndexFunc(known, func(k Finding) bool { return k.Process == p && k.Kind == Leak && k.Device == nil })].Stack
		} else if r.Run.SamplesHost {
			f.setHostCauses(explainHost(r, t.lives[p], g))
		}
		f.Advice = advise(hostRemedies, hostGrowth{&f, r.Run.SamplesHost})
		all = append(all, f)
	}
	return all
}

// pinnedGain returns how much pinned memory a process took from CUDA during some growth, minus what it gave back.
func pinnedGain(r *recording.Recording, p *event.Process, g growth) (gain int64) {
	for tick := range r.Ticks(recording.WithoutRanges) {
		if tick.Time > g.until {
			break
		}
		for _, c := range tick.Changes {
			a := &r.Accounts[c.Account]
			if tick.Time > g.from && a.Process == p && a.Space == event.PinnedSpace && (a.Arena || a.Allocator == allocators.CUDA) {
				gain += c.InUse.Bytes
			}
		}
	}
	return gain
}

// mainShare is the part of the growth that a cause needs in order to be named as the reason.
const mainShare = 0.25

func (f *Finding) setHostCauses(causes []HostCause, explained float64) {
	f.HostCauses, f.Evidence.ExplainedShare = causes, &explained
	f.What += fmt.Sprintf(" Sampling explains about %.0f%% of that.", 100*explained)
	if main := f.mainHostCause(); main != nil {
		if f.Stack = main.Stack; main.Holder != "" {
			f.Holders = []query.Holder{{Process: f.Process, Path: main.Holder, Bytes: main.Bytes, Objects: main.Objects}}
		}
	}
}

func (f *Finding) mainHostCause() *HostCause {
	if len(f.HostCauses) == 0 || f.HostCauses[0].Share < mainShare {
		return nil
	}
	return &f.HostCauses[0]
}

func (h hostGrowth) isMostlyUnexplained() bool {
	return h.Evidence.ExplainedShare != nil && *h.Evidence.ExplainedShare < 0.5
}

var hostRemedies = remedies(
	remedy[hostGrowth]{
		code: "reuse_pinned_buffer",
		when: func(h hostGrowth) bool { return h.Evidence.Pinned },
		text: says[hostGrowth]("Pinned memory from this stack is the cause: free those buffers, or reuse one."),
	},
	remedy[hostGrowth]{
		code: "detach_summed_loss",
		when: func(h hostGrowth) bool { return h.mainHostCause() != nil && h.mainHostCause().IsGraph },
		text: func(h hostGrowth) string {
			return "The autograd graph of every step stays alive in " + h.mainHostCause().Holder + ". Add or store loss.item() or loss.detach(), and not the tensor itself."
		},
	},
	remedy[hostGrowth]{
		code: "keep_less_on_host",
		when: func(h hostGrowth) bool { return h.mainHostCause() != nil && !h.mainHostCause().IsGraph },
		text: func(h hostGrowth) string {
			if holder := h.mainHostCause().Holder; holder != "" {
				return "Keep less in " + holder + ": give it a bound, or write its items to a file and clear it."
			}
			return "Look for what keeps the memory from that line alive, such as a list that grows or a missing free."
		},
	},
	remedy[hostGrowth]{
		code: "profile_host_memory",
		when: func(h hostGrowth) bool { return !h.Evidence.Pinned && !h.isSampled },
		text: says[hostGrowth]("Pinned memory is not the cause. Run again with `vramprof run --host`, which finds the line or the variable."),
	},
	remedy[hostGrowth]{
		code: "trim_host_heap",
		when: hostGrowth.isMostlyUnexplained,
		text: says[hostGrowth]("Most of the growth is not in the blocks that vramprof sees. It may be free memory that malloc keeps, which " +
			"MALLOC_MMAP_THRESHOLD_=65536 reduces. It may also be mapped files, or the pool of another allocator."),
	},
)
