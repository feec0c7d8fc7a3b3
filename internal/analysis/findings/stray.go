package findings

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Stray is one stray context. Its names are a promise to users.
type Stray struct {
	Who
	Host    string `json:"host,omitempty"`
	Device  string `json:"device"`
	WorksOn string `json:"works_on"`
	// Bytes is the context's own size, or 0 if NVML did not show it.
	Bytes int64 `json:"bytes"`
	// AllocatedBytes is all that the process ever allocated on the device.
	AllocatedBytes int64 `json:"allocated_bytes"`
}

// ofStrayContexts finds contexts on devices that their processes hardly use. It leaves out those that are known to leak.
func ofStrayContexts(r *recording.Recording, known []Finding) (all []Finding) {
	uses := usesOf(r)
	var visits []*visit
	for p := range uses {
		for _, u := range uses[p] {
			if len(u.contexts) == 0 || u.device.Index == event.UnknownIndex {
				continue
			}
			if v := uses.visitOf(r, p, u.device); v != nil && !v.isByDesign && v.home.work.Bytes > 0 {
				visits = append(visits, v)
			}
		}
	}
	slices.SortFunc(visits, func(a, b *visit) int { return a.contexts[0] - b.contexts[0] })
	for i, stay := range staysOf(r, visits) {
		v, p := visits[i], visits[i].process
		leaks := func(k Finding) bool {
			return k.Kind == ObjectLeak && k.Evidence.Object == event.Context.String() && k.Process == p && k.Device == v.device
		}
		if !stay.lasted || slices.ContainsFunc(known, leaks) {
			continue
		}
		f := Finding{Kind: StrayContext, Process: p, Device: v.device, Stack: v.stack, Advice: advise(visitRemedies, v)}
		f.Evidence.Contexts = []Stray{{Who{p.PID, p.Name, p.Rank}, p.Host, v.device.Label(), v.home.device.Label(), stay.bytes, v.work.Bytes + v.checkpoint}}
		all = append(all, f)
	}
	return Join(all)
}

// stay is what a visit cost.
type stay struct {
	bytes int64
	// lasted says that the context was there at the end, or during half of the process's allocations.
	lasted bool
}

func staysOf(r *recording.Recording, visits []*visit) []stay {
	if len(visits) == 0 {
		return nil
	}
	stays, workMeanwhile := make([]stay, len(visits)), make([]int64, len(visits))
	byProcess, work := map[*event.Process][]int{}, map[*event.Process]int64{}
	for i, v := range visits {
		byProcess[v.process] = append(byProcess[v.process], i)
	}
	measure := func(a *snapshot.Sample) {
		for _, i := range byProcess[a.Process] {
			if a.Class == event.Remainder && a.Device == visits[i].device {
				stays[i].bytes = max(stays[i].bytes, a.InUse.Bytes)
			}
		}
	}
	accounts := snapshot.Emptied(r.Accounts)
	for tick := range r.Ticks(recording.WithoutRanges) {
		tick.Apply(accounts)
		for _, c := range tick.Changes {
			measure(&accounts[c.Account])
		}
		for _, p := range tick.Progress {
			for _, i := range byProcess[p.Process] {
				if visits[i].hasContextIn(accounts) {
					workMeanwhile[i] += p.Allocations - work[p.Process]
				}
			}
			work[p.Process] = p.Allocations
		}
	}
	held := r.Held()
	for i := range held {
		measure(&held[i])
	}
	for i, v := range visits {
		stays[i].lasted = v.hasContextIn(held) || 2*workMeanwhile[i] > work[v.process]
	}
	return stays
}

func (u *deviceUse) hasContextIn(accounts []snapshot.Sample) bool {
	return slices.ContainsFunc(u.contexts, func(i int) bool { return accounts[i].InUse.Objects > 0 })
}

// Join makes one finding of the stray contexts that one line has made, as in several recordings of a job. It reuses the list.
func Join(all []Finding) []Finding {
	joined := all[:0]
	positions := map[stacks.Key]int{}
	for _, f := range all {
		if f.Kind != StrayContext {
			joined = append(joined, f)
		} else if i, known := positions[f.Stack.Place()]; known {
			joined[i].Evidence.Contexts = slices.Concat(joined[i].Evidence.Contexts, f.Evidence.Contexts)
			joined[i].IsRoot = joined[i].IsRoot || f.IsRoot
		} else {
			positions[f.Stack.Place()], joined = len(joined), append(joined, f)
		}
	}
	for _, i := range positions {
		joined[i].describeStrays()
	}
	return joined
}

func (f *Finding) describeStrays() {
	var owners []Who
	var devices, homes []string
	var allocated int64
	f.Bytes = 0
	seen := map[Stray]bool{}
	for _, s := range f.Evidence.Contexts {
		if owner := (Stray{Who: s.Who, Host: s.Host}); !seen[owner] {
			seen[owner], owners = true, append(owners, s.Who)
		}
		devices, homes = append(devices, s.Device), append(homes, s.WorksOn)
		f.Bytes, allocated = f.Bytes+s.Bytes, allocated+s.AllocatedBytes
	}
	subject, pronoun, contexts, take := "This process works", "It", "a context", "which takes "+quantity.Bytes(f.Bytes)
	if len(owners) > 1 {
		subject, pronoun = nameProcesses(owners, "processes")+" work", "They"
	}
	if n := len(f.Evidence.Contexts); n > 1 {
		contexts, take = quantity.Count(int64(n), "context"), "which take "+quantity.Bytes(f.Bytes)+" in all"
	}
	if f.Bytes == 0 {
		take = "of a size that NVML did not show"
	}
	amount := "nothing"
	if allocated > 0 {
		amount = quantity.Bytes(allocated)
	}
	f.What = fmt.Sprintf("%s on %s, but this line made %s on %s, %s. %s allocated %s there in the whole run.",
		subject, numbered("device", homes), contexts, numbered("device", devices), take, pronoun, amount)
}
