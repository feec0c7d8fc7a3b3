package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// notAtWalk is memory of a moment that has no census, and that another moment's census may not have seen.
const notAtWalk holders.Path = "[not alive when the heap was read]"

// fresh is for how long a walk on demand counts as the present. A server repeats a walk only so often.
const fresh = 5 * time.Second

// Holders is a view in which each block in use has its Holding.
type Holders struct {
	View
	// Notes say which holders come from a walk at another moment.
	Notes warnings.List
	// ReadAt has, for each process with such a note, the time of the walk that most of those holders come from.
	ReadAt map[*event.Process]time.Duration
}

// HoldersAt returns what held the memory at a moment. Its sums are those of InUseAt.
func (j *Job) HoldersAt(m Moment) Holders {
	var all pieces
	var borrowed []borrowing
	holdings := &holders.Pool{}
	for one, firstAccount := range j.eachRecording() {
		v, own := one.divideByHolder(one.At(m).inUse(), m)
		if v = v.inUse(); one != j {
			v.shareHoldings(holdings)
		}
		all.add(v, firstAccount)
		borrowed = append(borrowed, own...)
	}
	return holdersOf(all.view(), borrowed)
}

// shareHoldings lets go of a recording's own holdings, because the ranks of a job have the same ones.
func (v View) shareHoldings(pool *holders.Pool) {
	for i := range v {
		if h := v[i].Holding; h != nil {
			v[i].Holding = pool.Share(*h)
		}
	}
}

// borrowing is the bytes whose holders come from a census of another moment.
type borrowing struct {
	process *event.Process
	time    time.Duration
	bytes   int64
}

var unread = &holders.Holding{Path: holders.Unread}

func (j *Job) withHolders(v View, m Moment) Holders { return holdersOf(j.divideByHolder(v, m)) }

func (j *Job) divideByHolder(v View, m Moment) (View, []borrowing) {
	inUse := snapshot.Emptied(j.Accounts)
	for _, e := range v {
		if e.account != noAccount {
			inUse[e.account].InUse.Add(e.InUse)
		}
	}
	shares, borrowed := j.sharesAt(inUse, m)
	h := Holders{View: slices.Grow(View(nil), len(v))}
	for len(v) > 0 {
		n := 1
		for n < len(v) && v[n].account == v[0].account {
			n++
		}
		switch state := v[0].State(); {
		case v[0].account == noAccount || state != snapshot.StateUsed && state != snapshot.StatePreexisting:
			h.View = append(h.View, v[:n]...)
		case j.isUnread(&v[0].Sample):
			h.holdUnread(v[0])
		default:
			h.hold(slices.Clone(v[:n]), shares[v[0].account])
		}
		v = v[n:]
	}
	return h.View, borrowed
}

// isUnread reports whether some blocks are of a process that was never walked. No census divides their account.
func (j *Job) isUnread(a *snapshot.Sample) bool {
	return a.State() == snapshot.StateUsed && len(j.evidence().censuses[a.Process]) == 0
}

func (h *Holders) holdUnread(e Entry) {
	freed := e
	if freed.Allocated, freed.InUse = e.Allocated.Minus(e.InUse), (snapshot.Amount{}); e.InUse != (snapshot.Amount{}) {
		e.Allocated, e.Holding = e.InUse, unread
		h.View = append(h.View, e)
	}
	if freed.Allocated != (snapshot.Amount{}) {
		h.View = append(h.View, freed)
	}
}

// sharesAt returns, by account, shares that add up to what is in use. It also returns the bytes that it took from each census of another moment.
func (j *Job) sharesAt(accounts []snapshot.Sample, m Moment) (map[int][]snapshot.Share, []borrowing) {
	own, all, from := j.censusesOf(m, accounts), map[int][]snapshot.Share{}, map[int]*census{}
	var open []int
	for i := range accounts {
		a := &accounts[i]
		if a.InUse == (snapshot.Amount{}) || j.isUnread(a) || a.State() != snapshot.StateUsed && a.State() != snapshot.StatePreexisting {
			continue
		}
		switch c := own[a.Process]; {
		case !a.OnDevice() || len(j.evidence().censuses[a.Process]) == 0:
			all[i] = fit(nil, a, 0, holders.Unread)
			continue
		case c == nil:
			all[i] = fit(nil, a, 0, notAtWalk)
		default:
			all[i], from[i] = fit(c.shares[i], a, 0, notAtWalk), c
		}
		if known(all[i]) < a.InUse.Bytes {
			open = append(open, i)
		}
	}
	if len(open) > 0 && j.hasTimeline() {
		for i, loans := range j.loansFor(m, open) {
			for _, l := range loans {
				if l.allocated > 0 {
					l.doubtful += max(total(l.shares[i]).Objects+l.allocated-accounts[i].InUse.Objects, 0)
				}
				if lent := fit(l.shares[i], &accounts[i], l.doubtful, notAtWalk); known(lent) > known(all[i]) {
					all[i], from[i] = lent, l.census
				}
			}
		}
	}
	borrowed := map[*census]int64{}
	for i, c := range from {
		if bytes := known(all[i]); bytes > 0 && (c != own[c.Process] || m.isPeak() || m == LastWalk && j.Duration()-c.Time > fresh) {
			borrowed[c] += bytes
		}
	}
	var list []borrowing
	for c, bytes := range borrowed {
		list = append(list, borrowing{c.Process, c.Time, bytes})
	}
	return all, list
}

func (j *Job) hasTimeline() bool {
	for range j.Ticks() {
		return true
	}
	return false
}

func known(shares []snapshot.Share) (bytes int64) {
	for _, s := range shares {
		if isKnown(s.Path) && s.Path != notAtWalk {
			bytes += s.Bytes
		}
	}
	return bytes
}

// fit makes a census's shares add up to what an account has in use. Any of the doubtful blocks may be missing from
// any share, so each share loses that many. What is then left of the account gets the path rest.
func fit(shares []snapshot.Share, a *snapshot.Sample, doubtful int64, rest holders.Path) (fitted []snapshot.Share) {
	left, isPreexisting := a.InUse, a.Class == event.Preexisting
	if isPreexisting {
		rest = ""
	} else {
		doubtful = max(doubtful, total(shares).Objects-left.Objects)
	}
	// Of several tensors in one allocation, only one counts as an object.
	if doubtful == 0 && total(shares) == left {
		return slices.Clone(shares)
	}
	for _, s := range shares {
		take(&s.Amount, doubtful)
		switch {
		case s.Objects <= 0:
			continue
		case isPreexisting:
			// Only NVML has measured this memory, so it has bytes and no blocks.
			s.Amount = snapshot.Amount{Bytes: min(s.Bytes, left.Bytes)}
		default:
			s.Amount = take(new(left), s.Objects)
		}
		fitted, left = append(fitted, s), left.Minus(s.Amount)
	}
	if left != (snapshot.Amount{}) {
		fitted = append(fitted, snapshot.Share{Amount: left, Holding: holders.Holding{Path: rest}})
	}
	return fitted
}

// hold adds the entries of one account, divided among its shares. Each share goes first to an entry of its own role.
func (h *Holders) hold(entries View, shares []snapshot.Share) {
	freed := entries[len(entries)-1]
	for _, roleFor := range []func(category, module string) role{
		func(category, module string) role { return role{category: category, module: module} },
		func(category, _ string) role { return role{category: category} },
		func(_, _ string) role { return role{} },
	} {
		open := map[role][]*Entry{}
		for k := range entries {
			if e := &entries[k]; e.InUse != (snapshot.Amount{}) {
				r := roleFor(e.Path.Category, e.Labels.Get(event.ModuleLabel))
				open[r] = append(open[r], e)
			}
		}
		for i := range shares {
			s, r := &shares[i], roleFor(shares[i].Category, shares[i].Module)
			for _, e := range open[r] {
				if s.Amount == (snapshot.Amount{}) {
					break
				}
				if e.InUse != (snapshot.Amount{}) {
					piece := e.heldAs(s)
					e.InUse, s.Amount = e.InUse.Minus(piece.InUse), s.Minus(piece.InUse)
					h.View, freed.Allocated = append(h.View, piece), freed.Allocated.Minus(piece.Allocated)
				}
			}
			for len(open[r]) > 0 && open[r][0].InUse == (snapshot.Amount{}) {
				open[r] = open[r][1:]
			}
		}
	}
	if freed.InUse = (snapshot.Amount{}); freed.Allocated != (snapshot.Amount{}) {
		h.View = append(h.View, freed)
	}
}

// heldAs returns as much of an entry as a share can take.
func (e Entry) heldAs(s *snapshot.Share) Entry {
	e.InUse = snapshot.Amount{Objects: min(s.Objects, e.InUse.Objects), Bytes: min(s.Bytes, e.InUse.Bytes)}
	if e.State() == snapshot.StateUsed {
		e.Allocated = e.InUse
	}
	if s.Path != "" {
		e.Holding = &s.Holding
	}
	for name, value := range map[string]string{event.DTypeLabel: s.DType, event.ShapeLabel: s.Shape} {
		if value != "" {
			e.Labels = e.Labels.With(name, value)
		}
	}
	return e
}

// maxNotes keeps a job of many processes from filling the screen.
const maxNotes = 3

func holdersOf(v View, all []borrowing) Holders {
	h := Holders{View: v, ReadAt: map[*event.Process]time.Duration{}}
	slices.SortFunc(all, func(a, b borrowing) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.time, b.time), cmp.Compare(a.process.PID, b.process.PID))
	})
	for _, b := range slices.Backward(all) {
		h.ReadAt[b.process] = b.time
	}
	for _, b := range all[:min(len(all), maxNotes)] {
		h.Notes.Add(warnings.OtherMoment.New("the holders of %s in process %d were read at another moment, %s into the run",
			quantity.Bytes(b.bytes), b.process.PID, quantity.Duration(b.time)))
	}
	if len(all) > maxNotes {
		h.Notes.Add(warnings.OtherMoment.New("more holders come from %s", quantity.Count(int64(len(all)-maxNotes), "other moment")))
	}
	return h
}
