package query

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// part is the blocks of one account that have the same role at some moment.
type part struct {
	role
	snapshot.Amount
}

// take removes at most so many blocks from an amount, each of the mean size, and returns them.
func take(from *snapshot.Amount, objects int64) (taken snapshot.Amount) {
	if objects >= from.Objects {
		taken = *from
	} else if objects > 0 {
		taken = snapshot.Amount{Objects: objects, Bytes: from.Bytes / from.Objects * objects}
	}
	*from = from.Minus(taken)
	return taken
}

// division has the parts of some accounts. What they leave of an account has its usual category.
type division struct {
	parts map[int][]part
	// positions has those among parts. One account can have the weights of thousands of layers.
	positions map[partKey]int
}

type partKey struct {
	account int
	role
}

func (d division) add(account int, r role, a snapshot.Amount) {
	if i, known := d.positions[partKey{account, r}]; known {
		d.parts[account][i].Add(a)
	} else if a != (snapshot.Amount{}) {
		d.positions[partKey{account, r}] = len(d.parts[account])
		d.parts[account] = append(d.parts[account], part{r, a})
	}
}

// divide gives roles to the blocks of a moment. The censuses are those that show this very moment.
// Beyond what those show, it looks only at the chosen accounts.
func (e *evidence) divide(accounts []snapshot.Sample, own map[*event.Process]*census, chosen []int) map[int][]part {
	d, counted := division{map[int][]part{}, map[partKey]int{}}, map[*parameters]int64{}
	for _, c := range own {
		for number, shares := range c.shares {
			isSure := c.isWhole && accounts[number].State() == snapshot.StateUsed && total(shares) == accounts[number].InUse &&
				!slices.ContainsFunc(shares, func(s snapshot.Share) bool { return !isKnown(s.Path) })
			if !isSure {
				continue
			}
			for _, s := range shares {
				d.add(number, role{cmp.Or(s.Category, e.purposes[number].unproven), s.Module, s.ModuleClass}, s.Amount)
				if s.Category == stacks.Gradients {
					e.count(counted, number, &s)
				}
			}
		}
	}
	for _, number := range chosen {
		p, left := &e.purposes[number], accounts[number].InUse
		if left.Objects <= 0 || d.parts[number] != nil {
			continue
		}
		for seen := p.seen; len(seen) > 0; {
			n := 1
			for n < len(seen) && seen[n].category == seen[0].category {
				n++
			}
			d.fill(number, &left, seen[:n])
			seen = seen[n:]
		}
		var open []seenRole
		objects := left.Objects
		for _, of := range p.gradients {
			if room := of.count - counted[of]; room > 0 {
				open = append(open, seenRole{role{stacks.Gradients, of.module, of.moduleClass}, room})
				counted[of], objects = counted[of]+min(room, objects), objects-min(room, objects)
			}
		}
		d.fill(number, &left, open)
	}
	return d.parts
}

// count notes gradients that a census has seen, so that no other block is taken for the same ones.
func (e *evidence) count(counted map[*parameters]int64, account int, s *snapshot.Share) {
	for _, of := range e.purposes[account].gradients {
		if of.module == s.Module {
			counted[of] += s.Objects
			return
		}
	}
}

// fill gives blocks to roles of one category. If there are too few for all, it cannot tell the layers of those that there are.
func (d division) fill(account int, left *snapshot.Amount, roles []seenRole) {
	var objects int64
	for _, r := range roles {
		objects += r.objects
	}
	if len(roles) > 1 && left.Objects < objects {
		roles = []seenRole{{role{category: roles[0].category}, objects}}
	}
	for _, r := range roles {
		if left.Objects > 0 {
			d.add(account, r.role, take(left, r.objects))
		}
	}
}

func total(shares []snapshot.Share) (sum snapshot.Amount) {
	for _, s := range shares {
		sum.Add(s.Amount)
	}
	return sum
}

// withEvidence gives the entries of a view of accounts their categories and layers. It may split an entry.
func (j *Job) withEvidence(v View, accounts []snapshot.Sample, own map[*event.Process]*census) View {
	e := j.evidence()
	if len(e.purposes) == 0 {
		return v
	}
	d, split := e.divide(accounts, own, e.mixed), make(View, 0, len(v)+len(e.mixed))
	for _, whole := range v {
		if whole.account == noAccount {
			split = append(split, whole)
			continue
		}
		rest := whole
		rest.Path = j.StackOf(whole.account)
		for _, p := range d[whole.account] {
			piece := whole
			piece.Allocated, piece.InUse, piece.Path = snapshot.Amount{}, p.Amount, j.Stacks.As(whole.Path, p.category)
			if p.module != "" || p.moduleClass != "" {
				piece.Labels = piece.Labels.With(event.ModuleLabel, p.module).With(event.ModuleClassLabel, p.moduleClass)
			}
			if piece.Path != rest.Path || piece.Labels != rest.Labels {
				split, rest.InUse = append(split, piece), rest.InUse.Minus(p.Amount)
			}
		}
		// The last entry of an account has all that it allocated. Blocks that look like gradients are mostly that.
		if len(e.purposes[whole.account].gradients) > 0 {
			rest.Allocated = snapshot.Amount{}
			if rest.InUse != (snapshot.Amount{}) {
				split = append(split, rest)
			}
			rest.Allocated, rest.InUse, rest.Path = whole.Allocated, snapshot.Amount{}, j.Stacks.As(whole.Path, stacks.Gradients)
		}
		split = append(split, rest)
	}
	return split
}

// StackOf returns the stack under which users see an account, with the category that its blocks usually have.
func (j *Job) StackOf(account int) *stacks.Stack {
	stack := j.Stacks.Of(j.Accounts[account].Origin)
	if e := j.evidence(); len(e.purposes) > 0 {
		return j.Stacks.As(stack, e.purposes[account].usual)
	}
	return stack
}

// Since returns the growth in one space from an earlier state of the same processes. The two jobs may know
// different walks, so blocks are matched without what the walks have shown, and then get their usual category.
func (j *Job) Since(earlier *Job, space event.Space) View {
	if space == event.HostSpace {
		return j.HostAt(End).Since(earlier.HostAt(End))
	}
	before := ViewOf(earlier.Held(), snapshot.Used, earlier.Stacks).In(space)
	for i := range before {
		before[i].account = noAccount // it is not one of this job's
	}
	growth := ViewOf(j.Held(), snapshot.Used, j.Stacks).In(space).Since(before)
	for i := range growth {
		if e := &growth[i]; e.account != noAccount {
			e.Path = j.StackOf(e.account)
		}
	}
	return growth
}
