package recording

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/decode"
	"github.com/vramprof/vramprof/internal/event"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/stacks"
	"github.com/vramprof/vramprof/internal/symbols"
)

// builder makes a Recording of chunks, checking all that they refer to.
type builder struct {
	*Recording
	started   bool
	devices   []*event.Device
	files     []*stacks.File
	locations []*stacks.Location

	peaks     map[peakKey]storedMoment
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
}

func newBuilder() builder {
	return builder{
		Recording: &Recording{Snapshot: &snapshot.Snapshot{Ended: map[uint32]snapshot.Amount{}}, Stacks: stacks.NewSet()},
		peaks:     map[peakKey]storedMoment{},
	}
}

// clone copies what add and finish change in place. Lists that only grow are shared.
func (b *builder) clone() *builder {
	c := new(*b)
	c.Recording, c.peaks = new(*b.Recording), maps.Clone(b.peaks)
	c.Snapshot, c.Stacks = new(*b.Snapshot), stacks.NewSet()
	c.Accounts, c.Devices, c.Ended = slices.Clone(b.Accounts), slices.Clone(b.Devices), maps.Clone(b.Ended)
	if b.OOM != nil {
		c.OOM = new(*b.OOM)
	}
	for id := range event.StackID(b.Stacks.Len()) {
		c.Stacks.Add(b.Stacks.Whole(id))
	}
	return c
}

var errReference = errors.New("it refers to something that it does not have")

func (b *builder) check(ok bool) {
	if !ok && b.err == nil {
		b.err = errReference
	}
}

func (b *builder) checkTable(data []byte, columns, limit int, visit func(int, []int64)) {
	if err := eachRow(data, columns, limit, visit); b.err == nil {
		b.err = err
	}
}

func skipRow(int, []int64) {}

func lookUp[T any](b *builder, list []*T, i int) *T {
	if b.check(i >= 0 && i < len(list)); b.err != nil {
		return new(T)
	}
	return list[i]
}

func (b *builder) add(c *chunk) error {
	if b.check((c.Run != nil) != b.started && !b.Complete); b.err != nil {
		return b.err
	}
	if !b.started {
		b.Run, b.started = *c.Run, true
	}
	if b.err = checkShape(c, len(b.devices)); b.err != nil {
		return b.err
	}
	b.addNames(c)
	for _, a := range c.Accounts {
		s := b.sample(a)
		b.check(s.Device != nil)
		b.Accounts = append(b.Accounts, s)
	}
	for _, t := range c.Ticks {
		b.checkTable(t.Changes, changeColumns, len(b.Accounts), func(i int, v []int64) { applyChange(&b.Accounts[i], v) })
		b.checkTable(t.Swings, swingColumns, len(b.Accounts), skipRow)
		b.checkTable(t.Progress, progressColumns, len(b.processes), skipRow)
		b.check(time.Duration(t.Time) >= b.Duration)
		b.ticks, b.Duration = append(b.ticks, t), time.Duration(t.Time)
	}
	b.checkTable(c.Held, amountColumns, len(b.Accounts), func(i int, v []int64) { b.Ended[uint32(i)] = amount(v) })
	for _, p := range c.Peaks {
		b.check(p.Device >= 0 && p.Device < len(b.devices) && snapshot.Layer(p.Layer) < snapshot.Layers)
		b.peaks[peakKey{p.Device, p.Layer}] = b.store(p.moment, p.Bytes)
	}
	if o := c.OOM; o != nil {
		b.OOM = &snapshot.OOM{Failure: b.failure(o.Failure), Occupancy: snapshot.Occupancy(o.occupancy), Layouts: b.layouts(o.Layouts)}
		b.OOM.HiddenPool, b.OOM.ArenaSize = o.HiddenPool, o.ArenaSize
		b.check(b.OOM.Device != nil)
		b.oomMoment = b.store(o.moment, 0)
	} else if c.NoOOM {
		b.OOM = nil
	}
	if c.ArenaMaps != nil {
		b.ArenaMaps = convert(*c.ArenaMaps, b.arenaMap)
	}
	for _, f := range c.FailedCalls {
		s := b.sample(f.account)
		b.FailedCalls = append(b.FailedCalls, snapshot.FailedCall{Process: s.Process, Origin: s.Origin, Size: s.Size, Time: time.Duration(f.Time), Code: f.Code})
	}
	if c.State != nil {
		b.setState(c.State)
	}
	b.Complete, b.Exit = c.End, c.Exit
	return b.err
}

func amount(v []int64) snapshot.Amount { return snapshot.Amount{Objects: v[0], Bytes: v[1]} }

func applyChange(s *snapshot.Sample, v []int64) {
	s.Allocated.Add(amount(v))
	s.InUse.Add(amount(v[amountColumns:]))
}

func (b *builder) store(m moment, bytes int64) storedMoment {
	b.checkTable(m.Difference, amountColumns, len(b.Accounts), skipRow)
	return storedMoment{m, len(b.ticks), bytes}
}

func (b *builder) addNames(c *chunk) {
	for _, d := range c.Devices {
		b.devices = append(b.devices, &event.Device{Index: d.Index, Ordinal: d.Ordinal, UUID: d.UUID, Name: d.Name, MIGUUID: d.MIGUUID})
	}
	for _, p := range c.Processes {
		b.processes = append(b.processes, &event.Process{
			PID: p.PID, Name: p.Name, Rank: p.Rank, Host: b.Run.Host, Container: p.Container, Pod: p.Pod, Namespace: p.Namespace,
		})
	}
	for _, f := range c.Files {
		b.files = append(b.files, &stacks.File{Path: f.Path, BuildID: f.BuildID, IsProgram: f.Program, IsPython: f.Python, IsJulia: f.Julia})
	}
	for _, stored := range c.Locations {
		l := &stacks.Location{Address: stored.Address, Language: stacks.Language(stored.Language), Wrapper: stored.Wrapper}
		l.Frames = convert(stored.Frames, func(f frame) symbols.Frame {
			return symbols.Frame{Function: f.Function, SystemName: f.SystemName, File: f.File, Line: f.Line, StartLine: f.StartLine}
		})
		if stored.File != none {
			l.File = lookUp(b, b.files, stored.File)
		}
		b.check(len(l.Frames) > 0 && l.Language <= stacks.Julia)
		b.locations = append(b.locations, l)
	}
	for _, s := range c.Stacks {
		b.Stacks.Add(stacks.Whole{Op: s.Op, Locations: convert(s.Locations, func(i int) *stacks.Location { return lookUp(b, b.locations, i) })})
	}
}

func (b *builder) stack(id uint32) event.StackID {
	b.check(int(id) < b.Stacks.Len())
	return event.StackID(id)
}

func (b *builder) allocator(a uint8) event.Allocator {
	b.check(event.Allocator(a) < event.Allocators)
	return event.Allocator(a)
}

func (b *builder) sample(a account) snapshot.Sample {
	s := snapshot.Sample{Process: lookUp(b, b.processes, a.Process), Size: a.Size, Origin: event.Origin{
		Stack: b.stack(a.Stack), Class: event.Class(a.Class), Kind: event.Kind(a.Kind), Allocator: b.allocator(a.Allocator),
		Pinned: a.Pinned, Arena: a.Arena, Pool: a.Pool,
	}}
	b.check(s.Class <= event.Mapping && s.Kind <= event.Array && (!s.Arena || s.Allocator != event.CUDA))
	if a.Device != none {
		s.Device = lookUp(b, b.devices, a.Device)
	}
	return s
}

func (b *builder) failure(f failure) snapshot.Failure {
	s := b.sample(f.account)
	return snapshot.Failure{Process: s.Process, Origin: s.Origin, Size: s.Size, Function: f.Function, Code: f.Code, Count: f.Count}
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
		device := snapshot.Device{Device: lookUp(b, b.devices, d.Device), Occupancy: snapshot.Occupancy(d.occupancy)}
		copy(device.AllocatorPeaks[:], d.AllocatorPeaks)
		return device
	})
	b.Layouts, b.Failures, b.Refusals = b.layouts(s.Layouts), convert(s.Failures, b.failure), convert(s.Refusals, b.failure)
	b.Fallbacks = convert(s.Fallbacks, func(f fallback) snapshot.Fallback {
		return snapshot.Fallback{Process: lookUp(b, b.processes, f.Process), Allocator: b.allocator(f.Allocator), Fault: snapshot.Fault(f.Fault)}
	})
	b.Drifts = convert(s.Drifts, func(d drift) snapshot.Drift {
		return snapshot.Drift{Process: lookUp(b, b.processes, d.Process), Allocator: b.allocator(d.Allocator), Bytes: d.Bytes}
	})
	b.UnknownFrees, b.RefusedFrees, b.ExportedBytes = s.UnknownFrees, s.RefusedFrees, s.ExportedBytes
	b.Status = decode.Status{
		Lost: s.Lost, Incomplete: s.Incomplete, Notes: s.Notes, Running: s.Running,
		SawLibrary: s.SawLibrary, SawCall: s.SawCall, Attached: s.Attached,
	}
}

// finish works the moments out, in one pass over the ticks.
func (b *builder) finish() *Recording {
	type wanted struct {
		storedMoment
		device *event.Device
		into   *snapshot.Moment
	}
	byTicks := map[int][]wanted{}
	for key, m := range b.peaks {
		for i := range b.Devices {
			if d := &b.Devices[i]; d.Device == b.devices[key.device] {
				d.Peaks[key.layer].Bytes = m.bytes
				byTicks[m.ticks] = append(byTicks[m.ticks], wanted{m, d.Device, &d.Peaks[key.layer].Moment})
			}
		}
	}
	if b.OOM != nil {
		byTicks[b.oomMoment.ticks] = append(byTicks[b.oomMoment.ticks], wanted{b.oomMoment, nil, &b.OOM.Moment})
	}
	for done, accounts := range b.replay() {
		for _, w := range byTicks[done] {
			inUse := make([]snapshot.Amount, len(accounts))
			for i := range accounts {
				if covers(w.device, &accounts[i]) {
					inUse[i] = accounts[i].InUse
				}
			}
			_ = eachRow(w.Difference, amountColumns, len(inUse), func(i int, v []int64) { inUse[i].Add(amount(v)) })
			*w.into = snapshot.Moment{Time: time.Duration(w.Time), InUse: inUse}
		}
	}
	return b.Recording
}
