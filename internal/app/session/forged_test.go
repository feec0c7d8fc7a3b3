package session

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// forger feeds a pipeline records that no source has made.
type forger struct {
	*pipeline
	t    testing.TB
	call wire.Call
	file []byte
}

// No process can have these, so that none is ever read.
const firstPID, pids = 1 << 30, 2

func newForger(t testing.TB) *forger {
	e := &engine{gpus: gpus{known: forgedGPUs}, files: symbolizer.Files{}}
	f := &forger{pipeline: e.newPipeline(), t: t}
	f.start(source.Process{PID: firstPID})
	return f
}

func (f *forger) start(p source.Process) {
	p.Python = &cpython.Process{}
	f.Start(p)
	f.Remap(p.PID, &space.Space{Mappings: []space.Mapping{{Start: 1, End: 200}}}, false)
	f.Environment(p.PID, []string{}, true)
	sites := make([]hooks.Site, len(hooks.Table))
	for i := range sites {
		sites[i].Row = i
	}
	f.Hooked(p.PID, sites)
}

// step is a record in few bytes, so that most changes to it make another that is valid.
type step struct {
	Hook, Flags, Who, Result, Depth, Frame uint8
	Values                                 [8]uint8
}

var forgedGPUs = &gpu.Inventory{Devices: []*event.Device{{Index: 0}, {Index: 1}}}

// Hooks from here on stand for what a source tells besides calls.
const (
	stepFork = 250 + iota
	stepAttach
	stepExit
	stepExitThread
	stepUsage
	stepRecord
)

// widen reaches small numbers, each power of two, and the ends of the range.
func widen(b uint8) uint64 {
	switch {
	case b < 128:
		return uint64(b)
	case b < 192:
		return 1 << (b - 128)
	case b < 224:
		return 1<<20 + uint64(b-192)<<9
	default:
		return uint64(int64(int8(b)))
	}
}

func (f *forger) take(s step) {
	pid, tid := firstPID+uint32(s.Who%pids), uint32(s.Who/pids%4)
	switch s.Hook {
	case stepFork:
		f.start(source.Process{PID: pid, ParentPID: firstPID, ParentTID: tid})
	case stepAttach:
		f.start(source.Process{PID: pid, Preexisting: true})
		fallthrough
	case stepUsage:
		f.Usage(pid, source.Reading{Occasion: source.Occasion(s.Depth % 6), Thread: tid, Usage: gpu.Usage{forgedGPUs.Devices[s.Flags%2]: {
			Capacity: 1 << 30, Free: uint64(s.Values[1]) << 22, Processes: map[uint32]uint64{pid: uint64(s.Values[0]) << 20},
		}}})
	case stepExit:
		f.Exit(pid)
	case stepExitThread:
		f.ExitThread(pid, tid, 0)
	case stepRecord:
		f.tick()
		f.keep(f.pipeline.take())
	default:
		le := binary.LittleEndian
		record := le.AppendUint32(le.AppendUint32(le.AppendUint32(make([]byte, 8), pid), tid), uint32(s.Result))
		record = le.AppendUint64(append(record, s.Hook, s.Flags, s.Depth, 0), uint64(s.Depth))
		for _, value := range s.Values {
			record = le.AppendUint64(record, widen(value))
		}
		for i := range s.Depth {
			record = le.AppendUint64(record, widen(s.Frame+i%2))
		}
		if f.call.Decode(record) == nil {
			f.Call(&f.call)
		}
	}
}

func (f *forger) keep(s state) {
	data, err := s.record()
	if err != nil {
		f.t.Fatalf("the run cannot be recorded: %v", err)
	}
	f.file = append(f.file, data...)
}

func (f *forger) report() *report.Report {
	f.keep(f.finish())
	r, err := recording.Read(bytes.NewReader(f.file))
	if err != nil {
		f.t.Fatal(err)
	}
	return report.New(query.Merge(r))
}

func returnOf(symbol string, depth uint8, values ...uint8) step {
	row := slices.IndexFunc(hooks.Table, func(h calls.Hook) bool { return h.Symbol == symbol })
	s := step{Hook: uint8(row), Flags: 1, Depth: depth, Frame: 1}
	copy(s.Values[:], values)
	return s
}

func FuzzRecords(f *testing.F) {
	const megabyte = 128 + 20
	arena := returnOf("cuMemAlloc_v2", 1, megabyte, megabyte)
	// Eight rows a seed, each at its entry, its return and a failure.
	for rows := range slices.Chunk(hooks.Table, 8) {
		for _, first := range []uint8{stepFork, stepAttach} {
			steps := []step{{Hook: first}, arena}
			for _, row := range rows {
				returned := returnOf(row.Symbol, 2, megabyte, 1, 1, 1, 1, 1, 1, 1)
				entered, failed := returned, returned
				entered.Flags, failed.Result = 0, event.OutOfMemory
				steps = append(steps, entered, returned, failed)
			}
			seed, _ := binary.Append(nil, binary.LittleEndian, append(steps, step{Hook: stepRecord}, step{Hook: stepUsage}, step{Hook: stepExit}))
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		steps := make([]step, min(len(data)/binary.Size(step{}), 256))
		_, _ = binary.Decode(data, binary.LittleEndian, steps)
		forger := newForger(t)
		for _, s := range steps {
			forger.take(s)
		}
		r := forger.report()
		_ = summary.Write(io.Discard, r)
		_, results := r.Check(report.Gate{NoLeaks: true, NoUnfreed: true, MaxPeak: new(int64(1))})
		summary.WriteCheck(io.Discard, r, results)
		if err := jsonreport.Write(io.Discard, r); err != nil {
			t.Error(err)
		}
		if err := page.Write(io.Discard, r); err != nil {
			t.Error(err)
		}
		for _, at := range []query.Moment{query.End, query.Peak, query.OOM, 0} {
			if p, err := r.Export(query.Selection{At: at}); err == nil {
				if err := p.CheckValid(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}

func TestStacksPastTheLimitStillCount(t *testing.T) {
	f := newForger(t)
	f.table.MaxStacks = 3
	// One block from each stack is no leak, though together they look like one.
	const count = 120
	for i := uint8(1); i <= count; i++ {
		f.take(returnOf("cuMemAlloc_v2", i, i, i))
	}
	r := f.report()
	var all, lumped snapshot.Amount
	for _, s := range r.Held() {
		if all.Add(s.InUse); r.Stacks.Stack(s.Stack).Frames()[0].Function == stacks.Overflow {
			lumped.Add(s.InUse)
		}
	}
	if all.Bytes != count*(count+1)/2 || lumped.Objects != count-3 {
		t.Errorf("%+v are held, and %+v of them under %s", all, lumped, stacks.Overflow)
	}
	var text strings.Builder
	outcome, results := r.Check(report.Gate{NoLeaks: true})
	summary.WriteCheck(&text, r, results)
	if outcome != report.CannotTell || strings.Contains(text.String(), "FAIL") || !strings.Contains(text.String(), "incomplete: past a limit") {
		t.Errorf("the outcome is %d:\n%s", outcome, &text)
	}
}
