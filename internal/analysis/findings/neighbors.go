package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Neighbor is another process on the device of a failure. Its names are a promise to users.
type Neighbor struct {
	Who
	Bytes  int64 `json:"bytes"`
	Traced bool  `json:"traced"`
	// Only a traced process has these. Reserved includes Used.
	Used     *int64 `json:"used,omitempty"`
	Reserved *int64 `json:"reserved,omitempty"`
	Context  *int64 `json:"context,omitempty"`
}

// mostNeighbors is how many the evidence lists.
const mostNeighbors = 64

// neighbor is what is known of one. An untraced one has nothing but the Neighbor.
type neighbor struct {
	Neighbor
	Origin
	visit *visit // nil if it works on this device
	// arenas is the largest account of its allocators' arenas, or nil.
	arenas *snapshot.Sample
}

// crowd is neighbors that are alike: the same line of the same program has taken their memory.
type crowd struct {
	*neighbor // the largest
	all       []*neighbor
	bytes     int64
}

// neighbors returns the other processes on the device, largest first.
func (f *failure) neighbors(uses deviceUses) (all []*neighbor) {
	views, arenas := map[*event.Process]query.View{}, map[*event.Process]*snapshot.Sample{}
	for _, e := range f.job.At(query.OOM).On(f.Device) {
		// Managed memory makes way for other allocations.
		if e.Process != f.Process && e.InUse.Bytes > 0 && e.Kind != event.Managed {
			views[e.Process] = append(views[e.Process], e)
		}
	}
	accounts := f.recording.At(&f.Moment)
	for i := range accounts {
		a := &accounts[i]
		if largest := arenas[a.Process]; a.Arena && a.OnDevice() && a.Device == f.Device && (largest == nil || a.InUse.Bytes > largest.InUse.Bytes) {
			arenas[a.Process] = a
		}
	}
	for p, view := range views {
		t := view.Totals()
		n := &neighbor{Origin: Origin{Process: p}, visit: uses.visitOf(f.recording, p, f.Device), arenas: arenas[p]}
		n.Neighbor = Neighbor{Who{p.PID, p.Name, p.Rank}, t.Bytes(), true, &t.Used.Bytes, new(t.Used.Bytes + t.Cached), &t.Context}
		switch places, contexts := view.ByPlace(), uses.on(p, f.Device).contexts; {
		case n.visit != nil && t.Used.Bytes+t.Cached < t.Context && n.visit.loadedBy == nil:
			n.Stack = n.visit.stack
		case t.Cached > t.Used.Bytes && n.arenas != nil:
			n.Stack = f.recording.Stacks.Stack(n.arenas.Stack)
		case len(places) > 0:
			n.Stack = places[0].Largest.Path
		case len(contexts) > 0:
			n.Stack = f.recording.Stacks.Stack(accounts[contexts[0]].Stack)
		}
		all = append(all, n)
	}
	for _, u := range f.Untraced {
		all = append(all, &neighbor{Neighbor: Neighbor{Who: Who{PID: u.PID, Process: u.Name}, Bytes: u.Bytes}})
	}
	slices.SortFunc(all, func(a, b *neighbor) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.PID, b.PID)) })
	return all
}

// addNeighbors lists the other processes in the evidence of a failure, and marks the stray contexts that are its root cause.
func addNeighbors(all []Finding, r *recording.Recording, j *query.Job) {
	i := slices.IndexFunc(all, func(f Finding) bool { return f.Kind == OOM && f.Device != nil })
	if i < 0 {
		return
	}
	oom, found := &all[i], (&failure{OOM: r.OOM, recording: r, job: j}).neighbors(usesOf(r))
	for _, n := range found[:min(len(found), mostNeighbors)] {
		oom.Evidence.OtherProcesses = append(oom.Evidence.OtherProcesses, n.Neighbor)
	}
	if oom.Evidence.RootCause != RootOtherProcess || oom.Root.Process == nil {
		return
	}
	isRoot := func(s Stray) bool { return s.PID == oom.Root.Process.PID && s.Device == oom.Device.Label() }
	for k := range all {
		all[k].IsRoot = all[k].IsRoot || slices.ContainsFunc(all[k].Evidence.Contexts, isRoot)
	}
}

// crowdsOf returns the largest first.
func crowdsOf(all []*neighbor) (crowds []*crowd) {
	type key struct {
		name             string
		place            stacks.Key
		isTraced, visits bool
	}
	known := map[key]*crowd{}
	for _, n := range all {
		k := key{name: n.Who.Process, isTraced: n.Traced, visits: n.visit != nil}
		if n.Stack != nil {
			k.place = n.Stack.Place()
		}
		// Processes that are not traced may have nothing in common but a name, so each stands alone.
		if known[k] == nil || !n.Traced {
			known[k] = &crowd{neighbor: n}
			crowds = append(crowds, known[k])
		}
		known[k].all, known[k].bytes = append(known[k].all, n), known[k].bytes+n.Bytes
	}
	slices.SortStableFunc(crowds, func(a, b *crowd) int { return cmp.Compare(b.bytes, a.bytes) })
	return crowds
}

// otherProcesses is the part of the card that other processes had for certain. Managed memory is left out, because it makes way.
func (f *failure) otherProcesses() suspect {
	s := suspect{root: RootOtherProcess, bytes: max(f.split.OthersForCertain-f.split.OthersManaged, 0)}
	if s.bytes == 0 {
		return s
	}
	uses := usesOf(f.recording)
	all := f.neighbors(uses)
	crowds, unnamed := crowdsOf(all), s.bytes
	for _, c := range crowds {
		unnamed -= c.bytes
	}
	c := &crowding{at: f, uses: uses, own: uses.visitOf(f.recording, f.Process, f.Device)}
	if len(crowds) == 0 || unnamed > crowds[0].bytes {
		s.what = fmt.Sprintf("Other processes had %s, and NVML did not say which have most of it. They may be in another container.", quantity.Bytes(s.bytes))
		s.advice = c.advice()
		return s
	}
	// If the failing process only visits the device, the one that works there is not to blame.
	c.crowd = crowds[0]
	if i := slices.IndexFunc(crowds, func(other *crowd) bool { return other.visit != nil }); i > 0 && c.own != nil {
		c.crowd = crowds[i]
	}
	s.what, s.Origin, s.advice = c.describe(), c.Origin, c.advice()
	if rest := s.bytes - c.bytes; rest*worthMentioning >= s.bytes {
		s.what += fmt.Sprintf(" Other processes had %s more.", quantity.Bytes(rest))
	}
	return s
}

// worthMentioning is the least share of the other processes' memory, as a divisor, that a finding tells of.
const worthMentioning = 10
