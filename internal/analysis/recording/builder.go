package recording

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// builder makes a Recording of chunks, checking all that they refer to.
type builder struct {
	*Recording
	started   bool
	names     *names
	labelSets []event.Labels
	leftOut   map[uint8]warnings.Warning // by the code of the space
	devices   []*event.Device
	files     []*stacks.File
	locations []*stacks.Location

	paths       []holders.Path
	holdings    []*holders.Holding
	censuses    map[int]snapshot.Census // by their position among all
	censusCount int

	peaks     map[peakKey]storedMoment
	ownPeaks  map[ownPeakKey]storedMoment
	oomMoment storedMoment
	err       error
}

type peakKey struct {
	device int
	layer  uint8
}

// storedMoment is a moment that waits to be worked out.
type storedMoment struct {
	moment
	ticks int // how many it is relative to
	bytes int64
	maker snapshot.AccountRef // only for a peak
}

func newBuilder() builder {
	return builder{
		Recording: &Recording{Snapshot: &snapshot.Snapshot{Ended: map[uint32]snapshot.Amount{}}, Stacks: stacks.NewSet()},
		peaks:     map[peakKey]storedMoment{}, ownPeaks: map[ownPeakKey]storedMoment{}, censuses: map[int]snapshot.Census{},
		labelSets: []event.Labels{{}}, leftOut: map[uint8]warnings.Warning{},
	}
}

// clone copies what add and finish change in place. Lists that only grow are shared.
func (b *builder) clone() *builder {
	c := new(*b)
	c.Recording, c.peaks, c.censuses = new(*b.Recording), maps.Clone(b.peaks), maps.Clone(b.censuses)
	c.Snapshot, c.Stacks = new(*b.Snapshot), stacks.NewSet()
	c.Status.Warnings = slices.Clone(b.Status.Warnings)
	c.Accounts, c.Devices, c.Ended = slices.Clone(b.Accounts), slices.Clone(b.Devices), maps.Clone(b.Ended)
	c.Settings, c.ownPeaks = maps.Clone(b.Settings), maps.Clone(b.ownPeaks)
	c.HostMemory.Accounts, c.HostMemory.Ended = slices.Clone(b.HostMemory.Accounts), maps.Clone(b.HostMemory.Ended)
	if b.OOM != nil {
		c.OOM = new(*b.OOM)
	}
	c.Stacks.AddFrom(b.Stacks, 0)
	return c
}

var errReference = errors.New("it refers to something that it does not have")

func (b *builder) check(ok bool) {
	if !ok {
		b.fail(errReference)
	}
}

// fail keeps the first error.
func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func lookUp[T any](b *builder, list []*T, i int) *T {
	if b.check(i >= 0 && i < len(list)); b.err != nil {
		return new(T)
	}
	return list[i]
}

func (b *builder) add(c *chunk) error {
	if b.check((c.Run != nil) != b.started && (c.Names != nil) != b.started && !b.Complete); b.err != nil {
		return b.err
	}
	if !b.started {
		b.Run, b.names, b.started = *c.Run, c.Names, true
	}
	if b.err = checkShape(c, len(b.devices)); b.err != nil {
		return b.err
	}
	b.addNames(c)
	b.Accounts, b.positions = slices.Grow(b.Accounts, len(c.Accounts)), slices.Grow(b.positions, len(c.Accounts))
	for _, a := range c.Accounts {
		b.addAccount(a)
	}
	b.addHost(&c.Host)
	var decoded snapshot.Tick
	for _, t := range c.Ticks {
		b.fail(b.decodeTick(&t, &decoded, WithoutRanges))
		b.fail(eachRow(t.Ranges, rangeColumns, len(b.positions), func(int, []int64) {}))
		decoded.Apply(b.Accounts)
		decoded.ApplyToHost(b.HostMemory.Accounts)
		b.check(time.Duration(t.Time) >= b.Duration)
		b.ticks, b.Duration = append(b.ticks, t), time.Duration(t.Time)
	}
	b.fail(b.eachAccount(c.Held, amountColumns, func(i int, v []int64) { b.Ended[uint32(i)] = amount(v) }))
	for _, p := range c.Peaks {
		// A newer vramprof may keep the peaks of more layers.
		if b.check(p.Device >= 0 && p.Device < len(b.devices)); snapshot.Layer(p.Layer) < snapshot.Layers {
			m := b.store(p.moment, p.Bytes)
			if n := p.Maker.Number(); n >= 0 && n < len(b.positions) {
				m.maker = snapshot.RefTo(b.positions[n])
			}
			b.peaks[peakKey{p.Device, p.Layer}] = m
		}
	}
	b.addOwnPeaks(c)
	if c.OOM != nil {
		b.setOOM(c.OOM)
	} else if c.NoOOM {
		b.OOM = nil
	}
	if c.ArenaMaps != nil {
		b.ArenaMaps = convert(*c.ArenaMaps, b.arenaMap)
	}
	for _, f := range c.FailedCalls {
		if origin, known := b.origin(f.account); known {
			b.FailedCalls = append(b.FailedCalls, snapshot.FailedCall{
				Process: lookUp(b, b.processes, f.Process), Origin: origin, Size: f.Size, Time: time.Duration(f.Time), Code: f.Code,
			})
		}
	}
	b.addCensuses(c)
	b.addSettings(c)
	b.addSequences(c)
	if c.State != nil {
		b.setState(c.State)
	}
	b.Complete, b.Exit = c.End, c.Exit
	return b.err
}

func amount(v []int64) snapshot.Amount { return snapshot.Amount{Objects: v[0], Bytes: v[1]} }

func (b *builder) store(m moment, bytes int64) storedMoment {
	b.fail(b.eachAccount(m.Difference, amountColumns, func(int, []int64) {}))
	return storedMoment{moment: m, ticks: len(b.ticks), bytes: bytes}
}

func (b *builder) addNames(c *chunk) {
	b.labelSets = append(b.labelSets, convert(c.LabelSets, labelsOf)...)
	for _, d := range c.Devices {
		b.devices = append(b.devices, &d)
	}
	for _, p := range c.Processes {
		p.Host, b.processes = b.Run.Host, append(b.processes, &p)
	}
	for _, f := range c.Files {
		b.files = append(b.files, &f)
	}
	for _, stored := range c.Locations {
		l := &stacks.Location{Address: stored.Address, Language: b.language(stored.Language), Wrapper: stored.Wrapper, Frames: stored.Frames}
		if stored.File != none {
			l.File = lookUp(b, b.files, stored.File)
		}
		b.check(len(l.Frames) > 0)
		b.locations = append(b.locations, l)
	}
	for _, s := range c.Stacks {
		locations := slices.Grow([]*stacks.Location(nil), len(s.Locations))
		for _, i := range s.Locations {
			locations = append(locations, lookUp(b, b.locations, i))
		}
		b.Stacks.Add(stacks.Whole{Op: s.Op, Locations: locations})
	}
}

func (b *builder) stack(id uint32) event.StackID {
	b.check(int(id) < b.Stacks.Len())
	return event.StackID(id)
}

// failures leaves out those whose origin is not known.
func (b *builder) failures(stored ...failure) (all []snapshot.Failure) {
	for _, f := range stored {
		if origin, known := b.origin(f.account); known {
			all = append(all, snapshot.Failure{
				Process: lookUp(b, b.processes, f.Process), Origin: origin, Size: f.Size, Function: f.Function, Code: f.Code, Count: f.Count,
			})
		}
	}
	return all
}

func (b *builder) addAccount(a account) {
	position := none
	if origin, known := b.origin(a); known {
		b.check(origin.Device != nil)
		position = len(b.Accounts)
		b.Accounts = append(b.Accounts, snapshot.Sample{Process: lookUp(b, b.processes, a.Process), Origin: origin, Size: a.Size})
	}
	b.positions = append(b.positions, position)
}

func (b *builder) setOOM(o *oom) {
	b.OOM = nil
	for _, f := range b.failures(o.Failure) {
		b.check(f.Device != nil)
		b.OOM = &snapshot.OOM{
			Failure: f, Occupancy: o.Occupancy, Layouts: b.layouts(o.Layouts), HiddenPool: o.HiddenPool, ArenaSize: o.ArenaSize,
			Untraced: o.Untraced[:min(len(o.Untraced), event.MaxUntraced)], WentOn: o.WentOn,
		}
		b.oomMoment = b.store(o.moment, 0)
	}
}

func (b *builder) layouts(all []layout) []snapshot.Layout {
	return convert(all, func(l layout) snapshot.Layout {
		return snapshot.Layout{
			Process: lookUp(b, b.processes, l.Process), Device: lookUp(b, b.devices, l.Device), Allocator: b.allocator(l.Allocator),
			Reserved: l.Reserved, Used: l.Used, Stranded: l.Stranded, LargestGap: l.LargestGap,
			Pins: convert(l.Pins, func(p pin) snapshot.Pin {
				return snapshot.Pin{Stack: b.stack(p.Stack), Blocks: snapshot.Amount{Objects: p.Objects, Bytes: p.Bytes}, Stranded: p.Stranded}
			}),
		}
	})
}

func (b *builder) setState(s *state) {
	b.Devices = convert(s.Devices, func(d deviceState) snapshot.Device {
		device := snapshot.Device{Device: lookUp(b, b.devices, d.Device), Occupancy: d.Occupancy, AllocatorPeaks: map[allocators.ID]int64{}}
		for code, bytes := range d.AllocatorPeaks {
			if b.check(code < maxNames); bytes > 0 {
				device.AllocatorPeaks[b.allocator(uint8(code))] = bytes
			}
		}
		return device
	})
	b.Layouts, b.Failures, b.Refusals = b.layouts(s.Layouts), b.failures(s.Failures...), b.failures(s.Refusals...)
	b.Fallbacks = convert(s.Fallbacks, func(f fallback) snapshot.Fallback {
		return snapshot.Fallback{Process: lookUp(b, b.processes, f.Process), Allocator: b.allocator(f.Allocator), Fault: snapshot.Fault(f.Fault)}
	})
	b.Drifts = convert(s.Drifts, func(d drift) snapshot.Drift {
		return snapshot.Drift{Process: lookUp(b, b.processes, d.Process), Allocator: b.allocator(d.Allocator), Bytes: d.Bytes}
	})
	b.UnknownFrees, b.RefusedFrees, b.ExportedBytes = s.UnknownFrees, s.RefusedFrees, s.ExportedBytes
	b.Status = snapshot.Status{
		Lost: s.Lost, Running: s.Running, Warnings: convert(s.Warnings, warningOf),
		SawLibrary: s.SawLibrary, SawCall: s.SawCall, Attached: s.Attached,
	}
}

// finish works the moments out, in one pass over the ticks.
func (b *builder) finish() *Recording {
	b.Censuses = b.keptCensuses()
	// Each moment is stored as a difference from the accounts after some number of ticks.
	byTicks, accounts := map[int][]func(){}, snapshot.Emptied(b.Accounts)
	want := func(m storedMoment, device *event.Device, into *snapshot.Moment) {
		byTicks[m.ticks] = append(byTicks[m.ticks], func() {
			*into = snapshot.Moment{Time: time.Duration(m.Time), InUse: make([]snapshot.Amount, len(accounts))}
			for i := range accounts {
				if covers(device, &accounts[i]) {
					into.InUse[i] = accounts[i].InUse
				}
			}
			_ = b.eachAccount(m.Difference, amountColumns, func(i int, v []int64) { into.InUse[i].Add(amount(v)) })
		})
	}
	for key, m := range b.peaks {
		for i := range b.Devices {
			if d := &b.Devices[i]; d.Device == b.devices[key.device] {
				d.Peaks[key.layer].Bytes, d.Peaks[key.layer].Maker = m.bytes, m.maker
				want(m, d.Device, &d.Peaks[key.layer].Moment)
			}
		}
	}
	b.wantOwnPeaks(byTicks, accounts)
	if b.OOM != nil {
		want(b.oomMoment, nil, &b.OOM.Moment)
	}
	var t snapshot.Tick
	for done := range len(b.ticks) + 1 {
		for _, fill := range byTicks[done] {
			fill()
		}
		if done < len(b.ticks) {
			_ = b.decodeTick(&b.ticks[done], &t, WithoutRanges)
			t.Apply(accounts)
		}
	}
	return b.Recording
}
