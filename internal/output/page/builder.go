package page

import (
	"cmp"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// builder makes a document within a budget.
type builder struct {
	*survey
	budget   budget
	doc      *document
	names    *names
	findings []findings.Finding

	processes  map[*event.Process]int
	devices    map[*event.Device]int
	rows       map[rowKey]int
	stackOfRow map[stackKey]int
	sites      map[siteKey]*site
	// foldsLayers says that the folded stacks have too many layers to keep them apart.
	foldsLayers bool
	links       []link                // by account
	largest     map[event.StackID]int // accounts; nil until it is needed
}

func (s *survey) document(within budget) *document {
	d := &document{Times: s.columns(within), RecordedTimes: len(s.levels), Resolution: event.Resolution, Server: s.server}
	notable := s.Notable()
	b := &builder{
		survey: s, budget: within, doc: d, names: newNames(d), findings: notable[:min(len(notable), maxFindings)],
		processes: map[*event.Process]int{}, devices: map[*event.Device]int{}, rows: map[rowKey]int{},
		stackOfRow: map[stackKey]int{},
	}
	d.MoreFindings = len(notable) - len(b.findings)
	b.addRuns()
	b.addDevices()
	b.addFailures()
	b.linkRows()
	b.addFindings()
	b.addReadings()
	b.addSteps()
	b.addMoments()
	b.addChanges()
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
	b.doc.Verdict = b.Verdict()
	for _, warning := range b.Warnings() {
		switch {
		case warning.Code == warnings.NoCUDACall && b.Status.Live:
			// A program that is still starting has done nothing wrong.
			b.doc.Verdict = warning.Text()
		case warning.Level == warnings.Note:
			b.doc.Notes = append(b.doc.Notes, clean(warning.Text()))
		default:
			b.doc.Warnings = append(b.doc.Warnings, clean(warning.String()))
		}
	}
	for _, ending := range summary.Endings(b.Recordings) {
		b.doc.Endings = append(b.doc.Endings, clean(ending))
	}
}

// addDevices lists those that hold an account, and the processes that own one.
func (b *builder) addDevices() {
	for run, r := range b.Recordings {
		for _, accounts := range [][]snapshot.Sample{r.Accounts, r.HostMemory.Accounts} {
			for _, account := range accounts {
				i := b.process(account.Process)
				b.doc.Processes[i].Run = run
			}
		}
	}
	for _, d := range b.UsedDevices() {
		peak := d.Peaks[snapshot.Used]
		described := &b.doc.Devices[b.device(d.Device)]
		described.occupancy, described.Peak, described.PeakTime = occupancy(d.Occupancy), peak.Bytes, peak.Time
	}
	for _, account := range b.Accounts {
		b.device(account.Device)
	}
	for _, p := range b.OwnPeaks() {
		b.doc.OwnPeaks = append(b.doc.OwnPeaks, ownPeak{b.process(p.Process), b.device(p.Device), p.Time})
	}
}

func (b *builder) process(p *event.Process) int {
	return position(b.processes, p, &b.doc.Processes, func() process {
		described := process{
			PID: p.PID, Name: clean(p.Name), Rank: clean(p.Rank), Host: clean(p.Host), Within: clean(cmp.Or(p.Pod, p.Container)), Ended: b.Duration(),
		}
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
