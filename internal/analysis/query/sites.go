package query

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Site is an allocation site: a stack as Set.Stack returns it, in one process and on one device.
type Site struct {
	Process *event.Process
	Device  *event.Device
	Stack   *stacks.Stack
}

// SiteOf returns an entry's site.
func (j *Job) SiteOf(e *Entry) Site { return Site{e.Process, e.Device, j.Stacks.Of(e.Origin)} }

// deviceOf returns nil for pinned memory, which all devices can use.
func deviceOf(e *Entry) *event.Device {
	if e.OnDevice() {
		return e.Device
	}
	return nil
}

// index fills in a census's entries by site, and the tree of all its paths.
func (j *Job) index(c *census) {
	if c.bySite != nil {
		return
	}
	var all View
	c.bySite = map[Site]View{}
	shares := slices.Concat(c.Shares, c.Pinned)
	for i := range shares {
		s := &shares[i]
		if !isKnown(s.Path) {
			continue
		}
		e := Entry{Sample: j.Accounts[s.Account], Holding: &s.Holding, account: int(s.Account)}
		e.InUse, e.Path = s.Amount, j.Stacks.As(j.StackOf(e.account), cmp.Or(s.Category, j.evidence().purposes[e.account].unproven))
		site := j.SiteOf(&e)
		site.Device = deviceOf(&e)
		all, c.bySite[site] = append(all, e), append(c.bySite[site], e)
	}
	c.paths = all.forest()
}

// Choice says which census shows the holders of a site.
type Choice bool

// The choices are among the censuses that saw some of the site's blocks.
const (
	Latest  Choice = false
	Fullest Choice = true
)

// HoldersOf returns the largest holders of a site's blocks, just as one census saw them, and that census.
// A site of pinned memory has no device.
// It returns nothing if no census saw any.
func (j *Job) HoldersOf(site Site, choice Choice) ([]Holder, *snapshot.Census) {
	return j.HoldersOfAll([]Site{site}, choice)
}

// HoldersOfAll is HoldersOf for several sites of one process.
func (j *Job) HoldersOfAll(sites []Site, choice Choice) ([]Holder, *snapshot.Census) {
	var chosen *census
	var blocks View
	for _, c := range j.evidence().censuses[sites[0].Process] {
		j.index(c)
		var seen View
		for _, site := range sites {
			seen = append(seen, c.bySite[site]...)
		}
		if bytes := seen.Totals().Bytes(); bytes > 0 && (bytes >= blocks.Totals().Bytes() || choice == Latest) {
			chosen, blocks = c, seen
		}
	}
	if chosen == nil {
		return nil, nil
	}
	own := blocks.forest()
	for owner, root := range own {
		root.takeFrees(chosen.paths[owner])
	}
	return own.rows((*node).hasDistinctChildren), chosen.Census
}
