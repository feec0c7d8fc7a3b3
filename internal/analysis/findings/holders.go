package findings

import (
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const maxHolders = 10

// choices has the kinds that are about the blocks of their stack.
var choices = map[Kind]query.Choice{HeldAtExit: query.Latest}

// addHolders adds what the censuses say to the findings that have no holders yet.
func addHolders(all []Finding, j *query.Job) {
	if len(j.Censuses) == 0 || !slices.ContainsFunc(all, func(f Finding) bool { return f.Summed == 0 }) {
		return
	}
	categories := categoriesOf(j)
	for i := range all {
		f := &all[i]
		site := query.Site{Process: f.Process, Device: f.Device, Stack: f.Stack}
		if choice, hasBlocks := choices[f.Kind]; hasBlocks && f.Stack != nil && f.Holders == nil {
			f.setHolders(j.HoldersOf(site, choice))
		} else if f.Kind == OOM {
			f.addHoldersAtFailure(j)
		}
		f.Holders = f.Holders[:min(len(f.Holders), maxHolders)]
		if category := categories[site]; category != "" {
			f.Stack = j.Stacks.As(f.Stack, category)
		}
	}
}

func (f *Finding) setHolders(held []query.Holder, census *snapshot.Census) {
	if f.Holders = held; census != nil && census.Occasion != holders.AtExit && census.Occasion != holders.AtFailure {
		f.Evidence.HoldersSeconds = census.Time.Seconds()
	}
}

func (f *Finding) addHoldersAtFailure(j *query.Job) {
	held := j.HoldersAt(query.OOM)
	own := slices.DeleteFunc(held.Largest(), func(h query.Holder) bool { return h.Process != f.Process || h.Device != f.Device })
	if slices.ContainsFunc(own, func(h query.Holder) bool { return h.HasVariable() }) {
		f.Holders, f.Evidence.HoldersSeconds = own, held.ReadAt[f.Process].Seconds()
	}
}

// categoriesOf returns the category that has the most of each site's bytes at the end, or else that of its first account.
func categoriesOf(j *query.Job) map[query.Site]string {
	type key struct {
		query.Site
		category string
	}
	categories := map[query.Site]string{}
	for _, g := range query.GroupBy(j.At(query.End), func(e *query.Entry) key { return key{j.SiteOf(e), e.Path.Category} }) {
		if categories[g.Key.Site] == "" {
			categories[g.Key.Site] = g.Key.category
		}
	}
	return categories
}
