package page

import (
	"cmp"
	"strings"

	"github.com/vramprof/vramprof/internal/event"
	"github.com/vramprof/vramprof/internal/findings"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/summary"
)

const maxFindings = 50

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
	links     []link // by account
}

func (s *survey) document(within budget) *document {
	d := &document{Times: s.columns(within), RecordedTimes: len(s.levels)}
	notable := s.summary.Notable()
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
	for _, r := range b.Recordings() {
		words := make([]string, len(r.Run.Command))
		for i, word := range r.Run.Command {
			if words[i] = word; word == "" || strings.ContainsAny(word, " '\"") {
				words[i] = summary.Quoted(word)
			}
		}
		b.doc.Runs = append(b.doc.Runs, run{text(strings.Join(words, " ")), text(r.Run.Host), text(r.Run.Source), r.Run.Started / 1e6})
	}
	b.doc.Live, b.doc.Attached = b.Status.Live, b.Status.Attached
	for _, warning := range b.Warnings() {
		b.doc.Warnings = append(b.doc.Warnings, text(warning))
	}
	for _, note := range summary.Notes(&b.Snapshot, b.Status) {
		b.doc.Notes = append(b.doc.Notes, text(note))
	}
	for _, ending := range b.summary.Endings {
		b.doc.Endings = append(b.doc.Endings, text(ending))
	}
	b.doc.Verdict = b.summary.Verdict()
}

// addDevices lists those that hold an account, and the processes that own one.
func (b *builder) addDevices() {
	hosts := map[*event.Device]string{}
	for _, account := range b.Accounts {
		b.process(account.Process)
		hosts[account.Device] = account.Process.Host
	}
	for _, d := range b.UsedDevices() {
		peak := d.Peaks[snapshot.Used]
		described := &b.doc.Devices[b.device(d.Device)]
		described.Capacity, described.Others, described.Peak, described.PeakTime = d.Capacity, d.Others, peak.Bytes, peak.Time
		described.Reserved, described.Doubtful = d.Reserved, d.Doubtful
	}
	for _, account := range b.Accounts {
		b.device(account.Device)
	}
	for d, i := range b.devices {
		b.doc.Devices[i].Host = text(hosts[d])
	}
}

func (b *builder) process(p *event.Process) int {
	number, known := b.processes[p]
	if !known {
		described := process{p.PID, text(p.Name), text(p.Rank), text(p.Host), text(cmp.Or(p.Pod, p.Container)), b.Duration(), []int64{}}
		if l := b.lives[p]; l != nil && l.over {
			described.Ended = l.ended
		}
		number, b.doc.Processes = len(b.doc.Processes), append(b.doc.Processes, described)
		b.processes[p] = number
	}
	return number
}

func (b *builder) device(d *event.Device) int {
	if d == nil {
		return none
	}
	number, known := b.devices[d]
	if !known {
		number = len(b.doc.Devices)
		b.doc.Devices = append(b.doc.Devices, device{Label: d.Label(), Name: text(d.Name), Others: snapshot.Unknown})
		b.devices[d] = number
	}
	return number
}

// deviceOf finds a finding's device, which is its recording's copy.
func (b *builder) deviceOf(f *findings.Finding) int {
	if f.Device != nil {
		for i := range b.Accounts {
			if a := &b.Accounts[i]; a.Process == f.Process && *a.Device == *f.Device {
				return b.device(a.Device)
			}
		}
		for _, o := range b.shortages {
			if o.Process == f.Process {
				return b.device(o.Device)
			}
		}
	}
	return none
}

func (b *builder) addFindings() {
	for _, f := range b.findings {
		described := finding{f.Kind, summary.Title(f.Kind), text(f.What), text(f.Advice), b.process(f.Process), b.deviceOf(&f), none, deviceMemory}
		if f.Stack != nil {
			described.Stack = b.names.stack(f.Stack, nil)
		}
		if f.Kind == findings.ObjectLeak {
			described.Space = objects
		} else if f.Evidence.Pinned {
			described.Space = pinnedMemory
		}
		b.doc.Findings = append(b.doc.Findings, described)
	}
}

func (b *builder) addFailures() {
	for _, o := range b.shortages {
		call := failedCall{b.process(o.Process), b.device(o.Device), o.Time, o.Size, ""}
		b.doc.Shortages = append(b.doc.Shortages, shortage{call, o.Pinned, o.Capacity, o.Others, o.Reserved, o.Doubtful, o.Free})
	}
	for _, f := range b.FailedCalls {
		call := failedCall{b.process(f.Process), b.device(f.Device), f.Time, f.Size, ""}
		if f.Code != event.OutOfMemory {
			call.Error = summary.ErrorName(f.Code)
		}
		b.doc.FailedCalls = append(b.doc.FailedCalls, call)
	}
	b.doc.UntimedCalls = -int64(len(b.FailedCalls))
	for _, f := range b.Failures {
		b.doc.UntimedCalls += f.Count
	}
}
