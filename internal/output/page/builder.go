package page

import (
	"cmp"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/summary"
)

const maxFindings, leadingFrames = 50, 3

// builder makes a document within a budget.
type builder struct {
	*survey
	budget   budget
	doc      *document
	names    *names
	findings []findings.Finding

	processes map[*event.Process]int
	devices   map[*event.Device]int
	rows      map[rowKey]int
	links     []link                // by account
	largest   map[event.StackID]int // accounts; nil until it is needed
}

func (s *survey) document(within budget) *document {
	d := &document{Times: s.columns(within), RecordedTimes: len(s.levels)}
	notable := s.Notable()
	b := &builder{
		survey: s, budget: within, doc: d, names: newNames(d), findings: notable[:min(len(notable), maxFindings)],
		processes: map[*event.Process]int{}, devices: map[*event.Device]int{}, rows: map[rowKey]int{},
	}
	d.MoreFindings = len(notable) - len(b.findings)
	b.addRuns()
	b.addDevices()
	b.addFindings()
	b.addFailures()
	b.addRows()
	b.addMaps()
	return d
}

func (b *builder) addRuns() {
	for _, r := range b.Recordings {
		words := make([]string, len(r.Run.Command))
		for i, word := range r.Run.Command {
			if words[i] = word; word == "" || strings.ContainsAny(word, " '\"") {
				words[i] = text.Quoted(word)
			}
		}
		b.doc.Runs = append(b.doc.Runs, run{clean(strings.Join(words, " ")), clean(r.Run.Host), clean(r.Run.Source), r.Run.Started / 1e6})
	}
	b.doc.Live, b.doc.Attached = b.Status.Live, b.Status.Attached
	for _, warning := range b.Warnings() {
		if warning.Level == warnings.Note {
			b.doc.Notes = append(b.doc.Notes, clean(warning.Text()))
		} else {
			b.doc.Warnings = append(b.doc.Warnings, clean(warning.String()))
		}
	}
	for _, ending := range summary.Endings(b.Recordings) {
		b.doc.Endings = append(b.doc.Endings, clean(ending))
	}
	b.doc.Verdict = b.Verdict()
}

// addDevices lists those that hold an account, and the processes that own one.
func (b *builder) addDevices() {
	for _, account := range b.Accounts {
		b.process(account.Process)
	}
	for _, d := range b.UsedDevices() {
		peak := d.Peaks[snapshot.Used]
		described := &b.doc.Devices[b.device(d.Device)]
		described.occupancy, described.Peak, described.PeakTime = occupancy(d.Occupancy), peak.Bytes, peak.Time
	}
	for _, account := range b.Accounts {
		b.device(account.Device)
	}
}

func (b *builder) process(p *event.Process) int {
	return position(b.processes, p, &b.doc.Processes, func() process {
		described := process{p.PID, clean(p.Name), clean(p.Rank), clean(p.Host), clean(cmp.Or(p.Pod, p.Container)), b.Duration(), []int64{}, []int64{}}
		if l := b.lives[p]; l != nil && l.Over {
			described.Ended = l.Ended
		}
		return described
	})
}

func (b *builder) device(d *event.Device) int {
	if d == nil {
		return none
	}
	return position(b.devices, d, &b.doc.Devices, func() device {
		return device{occupancy: occupancy{Others: snapshot.Unknown}, Label: d.Label(), Name: clean(d.Name), Host: clean(b.Host(d))}
	})
}

func (b *builder) addFindings() {
	for _, f := range b.findings {
		described := finding{
			Kind: f.Kind, Title: f.Kind.Title(), Cause: f.Evidence.RootCause.Title(), IsRoot: f.IsRoot, explanation: explain(f.What, f.Advice),
			Process: b.process(f.Process), Device: b.device(f.Device), Space: f.Space().String(), callPath: b.callPath(f.Stack), Root: b.callPath(f.Root.Stack),
		}
		holders := f.Holders
		if f.Kind == findings.OOM {
			holders = f.Root.Holders
		}
		if len(holders) > 0 {
			described.Holder = clean(holders[0].Path)
		}
		b.doc.Findings = append(b.doc.Findings, described)
	}
	peak := cmp.Or(b.Peak(), &findings.Peak{})
	b.doc.Peak = explain(peak.What, peak.Advice)
}

func explain(what string, advice []findings.Advice) explanation {
	e := explanation{clean(what), []string{}}
	for _, a := range advice {
		e.Advice = append(e.Advice, clean(summary.AdviceText(a)))
	}
	return e
}

func (b *builder) callPath(s *stacks.Stack) callPath {
	if s == nil {
		return callPath{none, []int{}}
	}
	return callPath{b.names.shown(s), append([]int{}, s.Leading(leadingFrames)...)}
}

func (b *builder) addFailures() {
	for _, o := range b.OOMs() {
		call := failedCall{b.process(o.Process), b.device(o.Device), o.Time, o.Size, ""}
		b.doc.OOMs = append(b.doc.OOMs, oom{call, occupancy(o.Occupancy), !o.OnDevice()})
	}
	for _, f := range b.FailedCalls {
		call := failedCall{b.process(f.Process), b.device(f.Device), f.Time, f.Size, ""}
		if f.Code != event.OutOfMemory {
			call.Error = event.ErrorName(f.Code)
		}
		b.doc.FailedCalls = append(b.doc.FailedCalls, call)
	}
	b.doc.UntimedCalls = -int64(len(b.FailedCalls))
	for _, f := range b.Failures {
		b.doc.UntimedCalls += f.Count
	}
}
