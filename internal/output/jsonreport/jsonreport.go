// Package jsonreport prints a report as JSON.
package jsonreport

import (
	"io"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// schemaVersion changes only if a field does. Fields may be added.
const schemaVersion = 1

type document struct {
	SchemaVersion int                   `json:"schema_version"`
	LostEvents    uint64                `json:"lost_events"`
	Incomplete    []string              `json:"incomplete"`
	Notes         []string              `json:"notes"`
	Answer        *findingJSON          `json:"answer"`
	Peak          *peakJSON             `json:"peak_explanation,omitempty"`
	Findings      []findingJSON         `json:"findings"`
	Devices       []deviceJSON          `json:"devices"`
	Pinned        []pinnedJSON          `json:"pinned,omitempty"`
	Recordings    []runJSON             `json:"recordings"`
	Settings      []settingsJSON        `json:"allocator_settings,omitempty"`
	Holders       *holdersJSON          `json:"holders,omitempty"`
	Layers        *moments[[]layerJSON] `json:"layers,omitempty"`
}

type findingJSON struct {
	Kind      findings.Kind     `json:"kind"`
	Bytes     int64             `json:"bytes"`
	Message   string            `json:"message"`
	Summed    int               `json:"summed_findings,omitempty"`
	Host      string            `json:"host,omitempty"`
	PID       uint32            `json:"pid"`
	Process   string            `json:"process"`
	Rank      string            `json:"rank,omitempty"`
	Container string            `json:"container,omitempty"`
	Pod       string            `json:"pod,omitempty"`
	Namespace string            `json:"namespace,omitempty"`
	Device    string            `json:"device,omitempty"`
	Category  string            `json:"category,omitempty"`
	Op        string            `json:"op,omitempty"`
	Stack     []frameJSON       `json:"stack,omitempty"`
	Holders   []query.Holder    `json:"holders,omitempty"`
	Advice    []findings.Advice `json:"advice,omitempty"`
	Root      *rootJSON         `json:"root_cause_origin,omitempty"`
	Causes    []hostCauseJSON   `json:"host_causes,omitempty"`
	Evidence  findings.Evidence `json:"evidence"`
}

type rootJSON struct {
	Host    string         `json:"host,omitempty"`
	PID     uint32         `json:"pid,omitempty"`
	Stack   []frameJSON    `json:"stack,omitempty"`
	Holders []query.Holder `json:"holders,omitempty"`
}

type hostCauseJSON struct {
	Share   float64     `json:"growth_share"`
	Bytes   int64       `json:"bytes"`
	Objects int64       `json:"objects"`
	Holder  string      `json:"holder,omitempty"`
	Stack   []frameJSON `json:"stack,omitempty"`
}

type peakJSON struct {
	Message string            `json:"message"`
	Host    string            `json:"host,omitempty"`
	PID     uint32            `json:"pid"`
	Device  string            `json:"device"`
	Stack   []frameJSON       `json:"stack,omitempty"`
	Advice  []findings.Advice `json:"advice,omitempty"`
}

type frameJSON struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

type deviceJSON struct {
	Host    string `json:"host"`
	Device  string `json:"device"`
	UUID    string `json:"gpu_uuid,omitempty"`
	MIGUUID string `json:"mig_uuid,omitempty"`
	Name    string `json:"name,omitempty"`

	End             *query.Split     `json:"end"`
	Peak            *query.Split     `json:"peak"`
	PeakSeconds     float64          `json:"peak_seconds"`
	PeakApproximate bool             `json:"peak_approximate"`
	Fullest         *query.Split     `json:"fullest"`
	ReservedPeak    int64            `json:"reserved_peak"`
	DriverPeak      int64            `json:"driver_peak"`
	AllocatorPeaks  map[string]int64 `json:"allocator_peaks"`
}

type runJSON struct {
	Host     string    `json:"host"`
	Command  []string  `json:"command"`
	Source   string    `json:"source"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	Complete bool      `json:"complete"`
	Exit     *exitJSON `json:"exit,omitempty"`
}

type exitJSON struct {
	Status     int    `json:"status"`
	Signal     string `json:"signal,omitempty"`
	CoreDumped bool   `json:"core_dumped,omitempty"`
}

func exitOf(e *recording.Exit) *exitJSON {
	if e == nil {
		return nil
	}
	j := &exitJSON{Status: e.Status, CoreDumped: e.CoreDumped}
	if e.Signal != 0 {
		j.Signal = summary.SignalName(e.Signal)
	}
	return j
}

// maxFindings is how many findings of one kind a recording lists. A program can have one for each of its stacks.
const maxFindings = 1000

// Write writes the report for programs to read. If there are very many findings, it sums the small ones.
func Write(w io.Writer, r *report.Report) error { return write(w, r, r.LargestFindings(maxFindings)) }

// WriteAll is Write with every finding by itself.
func WriteAll(w io.Writer, r *report.Report) error { return write(w, r, r.Findings()) }

func write(w io.Writer, r *report.Report, found []findings.Finding) error {
	d := document{
		SchemaVersion: schemaVersion, LostEvents: r.Status.Lost,
		Incomplete: []string{}, Notes: []string{},
		Findings: []findingJSON{}, Devices: devicesJSON(r), Settings: settingsOf(r), Pinned: pinnedOf(r), Holders: holdersOf(r), Layers: layersOf(r),
	}
	for _, warning := range r.Warnings() {
		if warning.Level == warnings.Note {
			d.Notes = append(d.Notes, warning.Text())
		} else {
			d.Incomplete = append(d.Incomplete, warning.Text())
		}
	}
	if answer := r.Answer(); answer != nil {
		d.Answer = new(jsonOf(answer))
	}
	if p := r.Peak(); p != nil {
		d.Peak = &peakJSON{p.What, p.Process.Host, p.Process.PID, p.Device.Label(), framesOf(p.Stack), p.Advice}
	}
	for _, p := range r.Recordings {
		d.Recordings = append(d.Recordings, runJSON{
			p.Run.Host, p.Run.Command, p.Run.Source, time.Unix(0, p.Run.Started).UTC(), p.Duration.Seconds(), p.Complete, exitOf(p.Exit),
		})
	}
	return encodeWithFindings(w, &d, found)
}

func jsonOf(f *findings.Finding) findingJSON {
	j := findingJSON{
		Kind: f.Kind, Bytes: f.Bytes, Message: f.Message(), Summed: f.Summed, Evidence: f.Evidence, Holders: f.Holders, Advice: f.Advice, Stack: framesOf(f.Stack),
		Host: f.Process.Host, PID: f.Process.PID, Process: f.Process.Name, Rank: f.Process.Rank,
		Container: f.Process.Container, Pod: f.Process.Pod, Namespace: f.Process.Namespace,
	}
	if f.Device != nil {
		j.Device = f.Device.Label()
	}
	if f.Stack != nil {
		j.Category, j.Op = f.Stack.Category, f.Stack.Op
	}
	for _, c := range f.HostCauses {
		j.Causes = append(j.Causes, hostCauseJSON{c.Share, c.Bytes, c.Objects, c.Holder, framesOf(c.Stack)})
	}
	if root := f.Root; root.Process != nil {
		j.Root = &rootJSON{root.Process.Host, root.Process.PID, framesOf(root.Stack), root.Holders}
	}
	return j
}

func framesOf(s *stacks.Stack) (all []frameJSON) {
	if s == nil {
		return nil
	}
	all = slices.Grow(all, s.Depth())
	for _, frame := range s.All() {
		all = append(all, frameJSON{frame.Function, frame.File, frame.Line})
	}
	return all
}

func devicesJSON(r *report.Report) []deviceJSON {
	end := r.SumsAt(query.End)
	all := []deviceJSON{}
	for _, p := range r.DevicePeaks() {
		d := p.Device
		j := deviceJSON{
			Host: r.Host(d.Device), Device: d.Label(), UUID: d.UUID, MIGUUID: d.MIGUUID, Name: d.Name,
			End:  end.Split(d.Device, nil, d.Occupancy),
			Peak: p.MostUsed, Fullest: p.Fullest, ReservedPeak: p.Reserved(),
			PeakSeconds: d.Peaks[snapshot.Used].Time.Seconds(), PeakApproximate: len(r.Recordings) > 1,
			DriverPeak: d.Peaks[snapshot.Driver].Bytes, AllocatorPeaks: map[string]int64{},
		}
		for allocator, bytes := range d.AllocatorPeaks {
			j.AllocatorPeaks[allocator.Label()] = bytes
		}
		all = append(all, j)
	}
	return all
}
