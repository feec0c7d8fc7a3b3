package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// evidence is what a job's censuses have shown about its accounts. It applies to every moment.
type evidence struct {
	// censuses has those of each process, in order of time.
	censuses map[*event.Process][]*census
	// inUse has the accounts of each process's blocks on a GPU.
	inUse    map[*event.Process][]int
	purposes []purpose // by account; empty if there is no census
	// mixed has the accounts whose blocks can have several roles.
	mixed []int
}

// census is a snapshot.Census with its shares by account.
type census struct {
	*snapshot.Census
	shares map[int][]snapshot.Share
	// isWhole says that all of the heap was read, so a block without a category is known to have none.
	isWhole bool

	// Job.index fills these in.
	bySite map[Site]View
	paths  forest
}

// role is what some blocks are for. The layer is empty if the evidence names none.
type role struct{ category, module, moduleClass string }

func roleOf(h *holders.Holding) role { return role{h.Category, h.Module, h.ModuleClass} }

// purpose is what the blocks of one account are for.
type purpose struct {
	// seen has the most blocks that any census found in each role.
	seen []seenRole
	// gradients has the parameters whose gradients the blocks may be, the likeliest first.
	gradients []*parameters
	// unproven is the category of a block that is known to have no role. usual is that of a block that is beyond all of the above.
	unproven, usual string
}

type seenRole struct {
	role
	objects int64
}

// isKnown reports whether a walk has dealt with some memory, even if it found no variable.
func isKnown(p holders.Path) bool { return p != "" && p != holders.Unread && p != holders.Changed }

func newCensus(from *snapshot.Census) *census {
	c := &census{Census: from, shares: map[int][]snapshot.Share{}, isWhole: from.Occasion != holders.NearPeak}
	for i := range from.Shares {
		s, account := &from.Shares[i], int(from.Shares[i].Account)
		// An account's shares usually follow each other, and then need no copy.
		if known := c.shares[account]; len(known) == 0 || &known[len(known)-1] == &from.Shares[i-1] {
			c.shares[account] = from.Shares[i-len(known) : i+1 : i+1]
		} else {
			c.shares[account] = append(known, *s)
		}
		c.isWhole = c.isWhole && s.Path != holders.Unread
	}
	return c
}

// renumbered returns shares whose accounts are counted from the first that their recording has in a job.
func renumbered(shares []snapshot.Share, firstAccount int) []snapshot.Share {
	if firstAccount > 0 {
		shares = slices.Clone(shares)
		for i := range shares {
			shares[i].Account += uint32(firstAccount)
		}
	}
	return shares
}

// maxCensuses is far more than a run keeps of one process. It bounds the work that a forged recording can cause.
const maxCensuses = 64

func (j *Job) evidence() *evidence {
	if j.learned != nil {
		return j.learned
	}
	e := &evidence{censuses: map[*event.Process][]*census{}, inUse: map[*event.Process][]int{}}
	if j.learned = e; len(j.Censuses) == 0 {
		return e
	}
	for n, r := range j.Recordings {
		for _, stored := range r.Unpacked().Censuses {
			stored.Shares, stored.Pinned = renumbered(stored.Shares, j.firstAccount[n]), renumbered(stored.Pinned, j.firstAccount[n])
			e.censuses[stored.Process] = append(e.censuses[stored.Process], newCensus(&stored))
		}
	}
	models := map[*event.Process]*model{}
	for process, all := range e.censuses {
		all = all[max(len(all)-maxCensuses, 0):]
		e.censuses[process], models[process] = all, newModel(all, j.Accounts)
	}
	e.purposes = make([]purpose, len(j.Accounts))
	for i := range j.Accounts {
		a := &j.Accounts[i]
		if a.OnDevice() && a.State() == snapshot.StateUsed {
			e.inUse[a.Process] = append(e.inUse[a.Process], i)
		}
		byStack := j.Stacks.Of(a.Origin)
		e.purposes[i] = purpose{unproven: byStack.Category, usual: byStack.Category}
		if m := models[a.Process]; m != nil && a.OnDevice() && a.Class == event.Allocation {
			e.purposes[i].learn(i, a, byStack, e.censuses[a.Process], m)
		}
		if p := &e.purposes[i]; len(p.seen) > 0 || len(p.gradients) > 0 {
			e.mixed = append(e.mixed, i)
		}
	}
	return e
}

func (p *purpose) learn(number int, a *snapshot.Sample, byStack *stacks.Stack, censuses []*census, m *model) {
	isBackward := byStack.Category == stacks.Gradients && len(m.trainable) > 0
	// A walk that finds no optimizer's state proves nothing: the program may have dropped its optimizer by then.
	if isBackward || byStack.Category == stacks.Optimizer && m.hasOptimizer {
		p.unproven = stacks.Temporaries
	}
	hasPlainBlocks := p.look(number, censuses, isBackward)
	// A model's buffers are made and moved like its parameters.
	if byStack.Category == stacks.Parameters && m.hasParameters && hasPlainBlocks {
		p.unproven = stacks.Other
	}
	p.usual = p.unproven
	if isBackward && !a.Arena {
		p.gradients = m.candidates(number, a, byStack.Op)
	}
	if len(p.seen) > 0 && !hasPlainBlocks && !isBackward && p.seen[0].category == p.seen[len(p.seen)-1].category {
		p.usual = p.seen[0].category
	}
}

// longestLived orders the categories of one account. If it has fewer blocks than were seen, the first are the likeliest to be left.
var longestLived = []string{stacks.Parameters, stacks.Optimizer, stacks.KVCache, stacks.Gradients}

// look fills in seen. It reports whether a variable was seen to hold a block that has no role.
func (p *purpose) look(number int, censuses []*census, isBackward bool) (hasPlainBlocks bool) {
	most := map[role]int64{}
	var walks []map[role]int64
	for _, c := range censuses {
		if len(c.shares[number]) == 0 {
			continue
		}
		now := map[role]int64{}
		for _, s := range c.shares[number] {
			switch {
			case s.Category == "":
				hasPlainBlocks = hasPlainBlocks || c.isWhole && isKnown(s.Path) && s.Path != holders.Native
			case s.Category != stacks.Gradients || !isBackward: // the model limits a backward pass's gradients
				now[roleOf(&s.Holding)] += s.Objects
			}
		}
		for r, objects := range now {
			most[r] = max(most[r], objects)
		}
		if len(now) > 0 {
			walks = append(walks, now)
		}
	}
	dropUnwrapped(most, walks)
	for r, objects := range most {
		p.seen = append(p.seen, seenRole{r, objects})
	}
	slices.SortFunc(p.seen, func(a, b seenRole) int {
		return cmp.Or(slices.Index(longestLived, a.category)-slices.Index(longestLived, b.category),
			cmp.Compare(a.category, b.category), cmp.Compare(a.module, b.module), cmp.Compare(a.moduleClass, b.moduleClass))
	})
	// A tensor is plain for a moment while it is loaded, before a module takes it.
	return hasPlainBlocks && (len(p.seen) == 0 || hasBothAtOnce(number, censuses))
}

// dropUnwrapped removes the paths that layers had before their model was wrapped, as by torch.compile or DDP, so that
// no block counts under two. Such a path is the end of a longer one, and no walk has seen both.
func dropUnwrapped(all map[role]int64, walks []map[role]int64) {
	for _, long := range slices.Collect(maps.Keys(all)) {
		for short := long; strings.Contains(short.module, "."); {
			_, short.module, _ = strings.Cut(short.module, ".")
			if all[short] > 0 && !slices.ContainsFunc(walks, func(seen map[role]int64) bool { return seen[short] > 0 && seen[long] > 0 }) {
				delete(all, short)
			}
		}
	}
}

// hasBothAtOnce reports whether the last whole census that saw a role in an account also saw a block without one.
func hasBothAtOnce(number int, censuses []*census) bool {
	for _, c := range slices.Backward(censuses) {
		if shares := c.shares[number]; c.isWhole && slices.ContainsFunc(shares, func(s snapshot.Share) bool { return s.Category != "" }) {
			return slices.ContainsFunc(shares, func(s snapshot.Share) bool { return s.Category == "" && isKnown(s.Path) })
		}
	}
	return true
}
