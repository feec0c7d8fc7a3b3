package recording

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Update is what has happened since the last one.
type Update struct {
	Ticks []*snapshot.Tick
	// Snapshot was taken straight after the last tick.
	*snapshot.Snapshot
	Status snapshot.Status
	Stacks *stacks.Set
	Final  bool
	Exit   *Exit // only if Final
}

// Writer turns updates into the pieces of a file.
type Writer struct {
	run  Run
	next *chunk
	// echo is what a reader of the file would have by now.
	echo builder

	devices   map[*event.Device]int
	processes map[*event.Process]int
	files     map[*stacks.File]int
	locations map[*stacks.Location]int
	labelSets map[event.Labels]int

	peaks map[peakKey]snapshot.Peak
	oom   *snapshot.OOM
	state *state

	arenaMaps []snapshot.ArenaMap
	mappedAt  time.Duration
	censuses  censusWriter
	ownPeaks  ownPeakWriter
}

// NewWriter returns a writer that has written nothing.
func NewWriter(run Run) *Writer {
	return &Writer{
		run: run, echo: newBuilder(),
		devices: map[*event.Device]int{}, processes: map[*event.Process]int{},
		files: map[*stacks.File]int{}, locations: map[*stacks.Location]int{}, labelSets: map[event.Labels]int{},
		peaks:    map[peakKey]snapshot.Peak{},
		censuses: censusWriter{paths: map[holders.Path]int{}, holdings: map[holders.Holding]int{}},
	}
}

// Encode returns what to append to the file.
func (w *Writer) Encode(u Update) ([]byte, error) {
	data := w.prepare(u)
	defer func() { w.next = nil }()
	// The echo shares the update's stacks, because a copy would be most of its memory.
	w.echo.Stacks.AddFrom(u.Stacks, w.echo.Stacks.Len())
	rest := *w.next
	rest.Stacks = nil
	if err := cmp.Or(checkShape(&chunk{Stacks: w.next.Stacks}, 0), w.echo.add(&rest)); err != nil {
		return nil, err
	}
	return appendChunk(data, w.next)
}

// Draft returns a piece that ends the file only until the next one takes its place.
func (w *Writer) Draft(u Update) ([]byte, error) {
	d := *w
	d.devices, d.processes, d.files = maps.Clone(w.devices), maps.Clone(w.processes), maps.Clone(w.files)
	d.locations, d.labelSets, d.peaks = maps.Clone(w.locations), maps.Clone(w.labelSets), maps.Clone(w.peaks)
	d.censuses.paths, d.censuses.holdings = maps.Clone(w.censuses.paths), maps.Clone(w.censuses.holdings)
	data := d.prepare(u)
	return appendChunk(data, d.next)
}

// prepare fills the next chunk, and returns what comes before it.
func (w *Writer) prepare(u Update) (data []byte) {
	w.next = &chunk{End: u.Final, Exit: u.Exit}
	if !w.echo.started {
		data, w.next.Run, w.next.Names = fileHeader(), &w.run, ownNames()
	}
	w.next.Stacks = make([]stack, 0, u.Stacks.Len()-w.echo.Stacks.Len())
	w.next.Accounts = make([]account, 0, len(u.Accounts)-len(w.echo.Accounts))
	for id := w.echo.Stacks.Len(); id < u.Stacks.Len(); id++ {
		w.addStack(u.Stacks.Whole(event.StackID(id)))
	}
	for _, s := range u.Accounts[len(w.echo.Accounts):] {
		w.next.Accounts = append(w.next.Accounts, w.account(s.Process, s.Origin, s.Size))
	}
	w.addHost(&u.HostMemory)
	for _, t := range u.Ticks {
		w.next.Ticks = append(w.next.Ticks, w.tick(t))
	}
	w.addHeld(u.Ended)
	w.addPeaks(u.Snapshot)
	w.addOwnPeaks(u.Snapshot)
	w.addOOM(u.Snapshot)
	w.addArenaMaps(u)
	w.addCensuses(u)
	w.addSettings(u)
	w.addSequences(u)
	for _, f := range u.FailedCalls[len(w.echo.FailedCalls):] {
		w.next.FailedCalls = append(w.next.FailedCalls, failedCall{w.account(f.Process, f.Origin, f.Size), int64(f.Time), f.Code})
	}
	if now := w.stateOf(u); !reflect.DeepEqual(now, w.state) {
		w.next.State, w.state = now, now
	}
	return data
}

// timeOf returns how long the run is once an update has been written.
func (w *Writer) timeOf(u Update) time.Duration {
	if len(u.Ticks) == 0 {
		return w.echo.Duration
	}
	return u.Ticks[len(u.Ticks)-1].Time
}

// Freeze copies what has been written. The function that it returns replays the
// timeline, which is slow, and may run while the writer goes on.
func (w *Writer) Freeze() func() *Recording {
	b := w.echo.clone()
	b.Run, b.Status.Live = w.run, !b.Complete
	return b.finish
}

// number returns a thing's position in a list, and adds it if it is new.
func number[K comparable, V any](numbers map[K]int, key K, list *[]V, describe func() V) int {
	var null K
	if key == null {
		return none
	}
	n, known := numbers[key]
	if !known {
		described := describe()
		n = len(numbers)
		numbers[key], *list = n, append(*list, described)
	}
	return n
}

func (w *Writer) device(d *event.Device) int {
	return number(w.devices, d, &w.next.Devices, func() event.Device { return *d })
}

func (w *Writer) process(p *event.Process) int {
	return number(w.processes, p, &w.next.Processes, func() event.Process { return *p })
}

func (w *Writer) addStack(whole stacks.Whole) {
	s := stack{Op: whole.Op, Locations: make([]int, len(whole.Locations))}
	for i, l := range whole.Locations {
		s.Locations[i] = number(w.locations, l, &w.next.Locations, func() location { return w.location(l) })
	}
	w.next.Stacks = append(w.next.Stacks, s)
}

func (w *Writer) location(l *stacks.Location) location {
	file := number(w.files, l.File, &w.next.Files, func() stacks.File { return *l.File })
	return location{File: file, Address: l.Address, Language: uint8(l.Language), Wrapper: l.Wrapper, Frames: l.Frames}
}

func (w *Writer) account(p *event.Process, o event.Origin, size uint64) account {
	return account{
		Process: w.process(p), Device: w.device(o.Device), Stack: uint32(o.Stack),
		Class: uint8(o.Class), Kind: uint8(o.Kind), Allocator: uint8(o.Allocator),
		Space: uint8(o.Space), Labels: w.labelSet(o.Labels), Arena: o.Arena, Pool: o.Pool, Size: size,
	}
}

func changeTable(all []snapshot.Change) []byte {
	var table tableWriter
	for _, c := range all {
		table.row(int(c.Account), c.Allocated.Objects, c.Allocated.Bytes, c.InUse.Objects, c.InUse.Bytes)
	}
	return table.data
}

func (w *Writer) tick(t *snapshot.Tick) tick {
	var ranges, progress tableWriter
	for _, s := range t.Ranges {
		below, above := s.Last.Minus(s.Low), s.High.Minus(s.Last)
		ranges.row(int(s.Account), s.Last.Objects, s.Last.Bytes, below.Objects, below.Bytes,
			above.Objects, above.Bytes, s.Burst.Objects, s.Burst.Bytes)
	}
	for _, p := range t.Progress {
		var over int64
		if p.Over {
			over = 1
		}
		progress.row(w.process(p.Process), p.Allocations, p.Frees, p.Resident, over, p.PreexistingFrees)
	}
	return tick{int64(t.Time), changeTable(t.Changes), ranges.data, progress.data, changeTable(t.HostChanges)}
}

func (w *Writer) addHeld(ended map[uint32]snapshot.Amount) {
	if len(ended) == len(w.echo.Ended) {
		return
	}
	var table tableWriter
	for _, i := range slices.Sorted(maps.Keys(ended)) {
		if _, known := w.echo.Ended[i]; !known {
			table.row(int(i), ended[i].Objects, ended[i].Bytes)
		}
	}
	w.next.Held = table.data
}

func (w *Writer) addPeaks(s *snapshot.Snapshot) {
	for _, d := range s.Devices {
		for layer, now := range d.Peaks {
			key := peakKey{w.device(d.Device), uint8(layer)}
			if before := w.peaks[key]; now.Bytes != before.Bytes || now.Time != before.Time || !sameAmounts(now.InUse, before.InUse) {
				w.peaks[key] = now
				w.next.Peaks = append(w.next.Peaks, peak{key.device, key.layer, now.Bytes, now.Maker, difference(now.Moment, s.Accounts, d.Device)})
			}
		}
	}
}

func sameAmounts(now, before []snapshot.Amount) bool {
	return slices.Equal(now[:len(before)], before) &&
		!slices.ContainsFunc(now[len(before):], func(a snapshot.Amount) bool { return a != snapshot.Amount{} })
}

// covers reports whether a moment of one device, or with nil of everything,
// includes an account.
func covers(device *event.Device, s *snapshot.Sample) bool {
	return device == nil || s.OnDevice() && s.Device == device
}

func difference(m snapshot.Moment, accounts []snapshot.Sample, device *event.Device) moment {
	var table tableWriter
	for i := range accounts {
		if d := amountAt(m.InUse, i).Minus(accounts[i].InUse); covers(device, &accounts[i]) && d != (snapshot.Amount{}) {
			table.row(i, d.Objects, d.Bytes)
		}
	}
	return moment{int64(m.Time), table.data}
}

func (w *Writer) addOOM(s *snapshot.Snapshot) {
	switch o := s.OOM; {
	case reflect.DeepEqual(o, w.oom):
	case o == nil:
		w.next.NoOOM = true
	default:
		w.next.OOM = &oom{
			w.failure(o.Failure), difference(o.Moment, s.Accounts, nil), o.Occupancy, w.layouts(o.Layouts), o.HiddenPool, o.ArenaSize,
			o.Untraced, o.WentOn,
		}
	}
	w.oom = s.OOM
}

func (w *Writer) failure(f snapshot.Failure) failure {
	return failure{w.account(f.Process, f.Origin, f.Size), f.Function, f.Code, f.Count}
}

func (w *Writer) layouts(all []snapshot.Layout) []layout {
	return convert(all, func(l snapshot.Layout) layout {
		pins := convert(l.Pins, func(p snapshot.Pin) pin { return pin{uint32(p.Stack), p.Blocks.Objects, p.Blocks.Bytes, p.Stranded} })
		return layout{w.process(l.Process), w.device(l.Device), uint8(l.Allocator), l.Reserved, l.Used, l.Stranded, l.LargestGap, pins}
	})
}

func (w *Writer) stateOf(u Update) *state {
	return &state{
		Devices: convert(u.Devices, func(d snapshot.Device) deviceState {
			peaks := make([]int64, len(allocators.Known()))
			for id, bytes := range d.AllocatorPeaks {
				peaks[id] = bytes
			}
			return deviceState{w.device(d.Device), d.Occupancy, peaks}
		}),
		Layouts:  w.layouts(u.Layouts),
		Failures: convert(u.Failures, w.failure),
		Refusals: convert(u.Refusals, w.failure),
		Fallbacks: convert(u.Fallbacks, func(f snapshot.Fallback) fallback {
			return fallback{w.process(f.Process), uint8(f.Allocator), string(f.Fault)}
		}),
		Drifts: convert(u.Drifts, func(d snapshot.Drift) drift { return drift{w.process(d.Process), uint8(d.Allocator), d.Bytes} }),

		UnknownFrees: u.UnknownFrees, RefusedFrees: u.RefusedFrees, ExportedBytes: u.ExportedBytes,
		Lost: u.Status.Lost, Warnings: u.Status.Warnings,
		Running: u.Status.Running, SawLibrary: u.Status.SawLibrary, SawCall: u.Status.SawCall, Attached: u.Status.Attached,
	}
}

func convert[From, To any](list []From, f func(From) To) []To {
	converted := slices.Grow([]To(nil), len(list))
	for _, item := range list {
		converted = append(converted, f(item))
	}
	return converted
}
