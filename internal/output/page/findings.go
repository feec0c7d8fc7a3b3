package page

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/output/summary"
)

const (
	maxFindings, leadingFrames, maxItems = 50, 3, 3
	// negligible is the share of a list's first item, as a divisor, below which an item is left out.
	negligible = 100
)

// spaceOf is Finding.Space, but the page also has a space for samples of host memory.
func spaceOf(f *findings.Finding) event.Space {
	if f.Kind == findings.HostGrowth && !f.Evidence.Pinned {
		return event.HostSpace
	}
	return f.Space()
}

func (b *builder) addFindings() {
	for i := range b.findings {
		f := &b.findings[i]
		described := finding{
			Kind: f.Kind, Title: f.Kind.Title(), Cause: f.Evidence.RootCause.Title(), IsRoot: f.IsRoot, explanation: explain(f.What, f.Advice),
			Process: b.process(f.Process), Device: b.device(f.Device), Space: spaceOf(f).String(), callPath: b.callPath(f.Stack), Root: b.callPath(f.Root.Stack),
			Amount: [2]int64{f.Evidence.Objects, f.Bytes}, Period: f.Evidence.Period, Sites: b.sitesOf(f),
		}
		switch {
		case f.Kind == findings.OOM:
			b.addRoot(&described, f)
		case f.HostCauses != nil:
			described.listHostCauses(f.HostCauses)
		default:
			described.listHolders("It is held by"+readAt(f.Evidence.HoldersSeconds), f.Holders)
		}
		b.doc.Findings = append(b.doc.Findings, described)
	}
	b.addPeak()
}

func (b *builder) addRoot(described *finding, f *findings.Finding) {
	blocks, title := f.Root.Blocks, "It is in these layers"
	described.BlamesOthers = f.Evidence.RootCause == findings.RootOtherProcess
	described.Blocks, described.Amount = b.pieces(blocks), [2]int64{}
	for _, p := range described.Blocks {
		described.Amount[0], described.Amount[1] = described.Amount[0]+p[2], described.Amount[1]+p[3]
	}
	if when := readAt(f.Evidence.HoldersSeconds); len(f.Root.Holders) > 0 {
		described.listHolders("It is held by"+when, f.Root.Holders)
	} else if summary.BlamesOwnBlocks(f) {
		described.listHolders("The memory in use was held by"+when, f.Holders)
	}
	if len(blocks) == 0 && summary.BlamesOwnBlocks(f) {
		blocks, title = b.At(query.OOM).On(f.Device).Where(func(e *query.Entry) bool { return e.Process == f.Process }), "Largest layers"
	}
	// A few of many equal layers would say nothing about the cause.
	if layers := layersOf(blocks); 2*bytesOf(layers[:min(len(layers), maxItems)]) >= blocks.Totals().Used.Bytes {
		described.list(title, "layers", layers)
	}
}

// addPeak explains the highest one. The page shows that only if there is no finding.
func (b *builder) addPeak() {
	b.doc.Peak.Device = none
	if len(b.findings) > 0 || b.Peak() == nil {
		return
	}
	p := b.Peak()
	b.doc.Peak = peak{explain(strings.TrimSpace(p.What+" "+b.TooFewSteps()), p.Advice), b.device(p.Device)}
	held := b.HoldersAt(query.Peak)
	held.View = held.On(p.Device)
	b.doc.Peak.list("Largest layers", "layers", layersOf(held.View))
	if all := slices.DeleteFunc(held.Largest(), func(h query.Holder) bool { return !h.HasVariable() }); len(all) > 0 {
		b.doc.Peak.listHolders("Largest known holders"+readAt(held.ReadAt[all[0].Process].Seconds()), all)
	}
}

func readAt(seconds float64) string {
	if seconds == 0 {
		return ""
	}
	return ", as read " + quantity.Duration(time.Duration(seconds*float64(time.Second))) + " into the run"
}

func explain(what string, advice []findings.Advice) explanation {
	e := explanation{What: clean(what)}
	for _, a := range advice {
		e.Advice = append(e.Advice, clean(summary.AdviceText(a)))
	}
	return e
}

func (e *explanation) list(title, view string, all []item) {
	l := list{Title: title, View: view}
	for _, one := range all[:min(len(all), maxItems)] {
		if one.Bytes >= all[0].Bytes/negligible {
			l.Items = append(l.Items, item{one.Bytes, clean(one.Name), clean(one.Details)})
		}
	}
	if l.Items != nil {
		e.Lists = append(e.Lists, l)
	}
}

func (e *explanation) listHolders(title string, all []query.Holder) {
	var items []item
	isShared := slices.ContainsFunc(all, func(h query.Holder) bool { return h.Process != all[0].Process })
	for _, h := range all {
		details := summary.HolderDetails(&h)
		if isShared {
			details = fmt.Sprintf("in process %d; %s", h.Process.PID, details)
		}
		items = append(items, item{h.Bytes, h.Path, details})
	}
	e.list(title, "holders", items)
}

func layersOf(v query.View) (items []item) {
	for _, l := range summary.TellingLayers(v.AsOneOwner().ByLayer()) {
		items = append(items, item{l.Bytes, summary.LayerName(&l), summary.LayerDetails(&l)})
	}
	return items
}

func bytesOf(items []item) (sum int64) {
	for _, one := range items {
		sum += one.Bytes
	}
	return sum
}

func (e *explanation) listHostCauses(all []findings.HostCause) {
	var items []item
	for _, c := range all {
		name := c.Holder
		if name == "" {
			name = strings.Join(c.Stack.OwnLines(1, " "), "")
		}
		items = append(items, item{c.Bytes, name, fmt.Sprintf("%.0f%% of the growth", 100*c.Share)})
	}
	e.list("Host memory so far, from samples", "host", items)
}

func (b *builder) callPath(s *stacks.Stack) callPath {
	if s == nil {
		return callPath{Stack: none}
	}
	path, frames := callPath{Stack: b.names.shown(s)}, s.Frames()
	for _, position := range s.Leading(leadingFrames) {
		path.Leading = append(path.Leading, b.names.frame(frames[position]))
	}
	return path
}

// sitesOf divides the amount of a finding about growth among its stacks.
func (b *builder) sitesOf(f *findings.Finding) (all [][3]int64) {
	members := f.Members
	switch f.Kind {
	case findings.UnexplainedGrowth:
		context := snapshot.Sample{Process: f.Process, Origin: event.Origin{Device: f.Device, Class: event.Remainder}}
		return [][3]int64{{int64(b.syntheticRow(&context)), 0, f.Bytes}}
	case findings.HostGrowth:
		for _, c := range f.HostCauses {
			members = append(members, findings.Member{Stack: c.Stack, Bytes: c.Bytes, Objects: c.Objects})
		}
	case findings.Leak, findings.ObjectLeak, findings.FreedLate, findings.HeldAtExit:
		if members == nil {
			members = []findings.Member{{Stack: f.Stack, Bytes: f.Bytes, Objects: f.Evidence.Objects}}
		}
	}
	positions := map[int]int{}
	for _, m := range members {
		if account := b.largestAccount(b.siteFor(f.Process, m.Stack, spaceOf(f)), f.Device, spaceOf(f)); account != none {
			row := b.links[account].row
			i := position(positions, row, &all, func() [3]int64 { return [3]int64{int64(row)} })
			all[i][1], all[i][2] = all[i][1]+m.Objects, all[i][2]+m.Bytes
		}
	}
	return all
}

// largestAccount returns a site's largest account of blocks or objects, or none. The site may be nil, and so may the device, for any.
func (b *builder) largestAccount(s *site, d *event.Device, space event.Space) int {
	if s == nil {
		return none
	}
	largest := none
	for _, i := range s.accounts {
		if a := &b.accounts[i]; a.Class != event.Cached && a.Space == space && (d == nil || a.Device == d) &&
			(largest == none || b.activity[i].largest.Bytes > b.activity[largest].largest.Bytes) {
			largest = i
		}
	}
	return largest
}
