package recording_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// A moment lacks the accounts that were opened after it.
var sameMoment = cmp.Transformer("trim", func(m snapshot.Moment) (trimmed struct {
	Time  time.Duration
	InUse []snapshot.Amount
}) {
	for len(m.InUse) > 0 && m.InUse[len(m.InUse)-1] == (snapshot.Amount{}) {
		m.InUse = m.InUse[:len(m.InUse)-1]
	}
	trimmed.Time, trimmed.InUse = m.Time, m.InUse
	return trimmed
})

func TestWhatIsReadIsWhatTheAnalyzerHad(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		s := newStudio(t, 4)
		then := map[time.Duration][]snapshot.Sample{}
		for range rapid.IntRange(1, 80).Draw(rt, "steps") {
			address := rapid.Uint64Range(1, 6).Draw(rt, "address") << 20
			size, stack := rapid.Uint64Range(1, 3).Draw(rt, "size")<<10, rapid.IntRange(0, 3).Draw(rt, "stack")
			origin := event.Origin{Stack: event.StackID(stack)}
			for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"dtype", "module", "\xff"}), 0, 2).Draw(rt, "labels") {
				origin.Labels = origin.Labels.With(name, fmt.Sprint(size))
			}
			switch rapid.IntRange(0, 9).Draw(rt, "action") {
			case 0, 1:
				s.alloc(address, size, stack)
			case 2:
				s.free(address)
			case 3:
				s.apply(event.Event{Op: event.Fail, Size: size, Code: event.OutOfMemory, Function: "cuMemAlloc_v2", Origin: origin})
			case 4:
				origin.Allocator = allocators.PyTorch
				s.apply(event.Event{Op: event.AllocBlock, Address: address + 512, Size: 256, Origin: origin})
			case 5:
				s.apply(event.Event{Op: event.Measure, Size: 1<<20 + size})
				s.apply(event.Event{Op: event.Occupy, Total: 1 << 30, Size: size})
			case 6:
				s.apply(event.Event{Op: event.Exit})
				s.process = &event.Process{PID: s.process.PID + 1, Name: "next", Host: "node"}
			case 7:
				s.pass(time.Second) // no two walks of a process start at the same time
				s.walk(rapid.SampledFrom([]holders.Occasion{holders.AtFailure, holders.AtExit, holders.NearPeak}).Draw(rt, "occasion"), 3, weight)
			default:
				// Events that follow at once would share this tick's time.
				s.pass(time.Second)
				then[s.now] = s.analyzer.Snapshot().Accounts
				s.pass(time.Second)
			}
		}
		s.write(true)

		r := s.read()
		if diff := cmp.Diff(s.analyzer.Snapshot(), r.Snapshot, sameMoment, cmpopts.EquateEmpty()); diff != "" {
			rt.Fatalf("-analyzer +file:\n%s", diff)
		}
		for when, want := range then {
			got := snapshot.Emptied(r.Accounts)
			for tick := range r.Ticks(recording.WithoutRanges) {
				if tick.Time <= when {
					tick.Apply(got)
				}
			}
			if diff := cmp.Diff(want, got[:len(want)], cmpopts.EquateEmpty()); diff != "" {
				rt.Fatalf("at %v, -analyzer +file:\n%s", when, diff)
			}
		}
	})
}

// growing leaks a block each second, for ten seconds.
func growing(t testing.TB) *studio {
	s := newStudio(t, 2)
	for i := range uint64(10) {
		s.alloc((i+1)<<20, 1000, 0)
		s.pass(time.Second)
	}
	s.write(true)
	return s
}

func TestACutCostsOnlyTheTail(t *testing.T) {
	s := growing(t)
	whole := 0
	for length := s.pieces[0]; length < s.file.Len(); length++ {
		for whole < len(s.pieces) && s.pieces[whole] <= length {
			whole++
		}
		r, err := recording.Read(bytes.NewReader(s.file.Bytes()[:length]))
		if err != nil {
			t.Fatalf("cut at %d: %v", length, err)
		}
		if got := r.Accounts[0].InUse.Bytes; got != int64(1000*whole) || r.Complete || len(r.Status.Warnings) != 1 {
			t.Fatalf("cut at %d: %d bytes, want %d; complete is %v, with %q", length, got, 1000*whole, r.Complete, r.Status.Warnings)
		}
	}
	zeroed := append(bytes.Clone(s.file.Bytes()[:s.pieces[4]]), make([]byte, 4096)...)
	if r, err := recording.Read(bytes.NewReader(zeroed)); err != nil || r.Accounts[0].InUse.Bytes != 5000 {
		t.Errorf("a tail of zeros gives %v", err)
	}
}

func TestEveryDamagedByteIsNoticed(t *testing.T) {
	file := growing(t).file.Bytes()
	for i := range file {
		damaged := bytes.Clone(file)
		damaged[i] ^= 0x10
		if _, err := recording.Read(bytes.NewReader(damaged)); err == nil {
			t.Fatalf("a change to byte %d went unnoticed", i)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":                         "ends before its first record",
		"vramprof\x01\x00\x00\x00": "ends before its first record",
		"\x1f\x8b\x08 a profile":   "not a vramprof recording",
		"vramprof\x03\x00\x00\x00": "format 3, and this vramprof reads up to format 2; use a newer vramprof",
	} {
		if _, err := recording.Read(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", content, err, want)
		}
	}
}

func churn(s *studio, random *rand.Rand, pairs, stacks int) {
	for range pairs {
		s.alloc(1<<20, 4096, random.IntN(stacks))
		s.free(1 << 20)
	}
}

func TestTenMillionPairsMakeASmallFile(t *testing.T) {
	const stacks, seconds = 1000, 20
	s := newStudio(t, stacks)
	random := rand.New(rand.NewPCG(1, 2))
	for range seconds {
		churn(s, random, 10_000_000/seconds, stacks)
		s.pass(time.Second)
	}
	s.write(true)
	var pairs int64
	for _, account := range s.read().Accounts {
		pairs += account.Allocated.Objects
	}
	if pairs != 10_000_000 || s.file.Len() >= 5e6 {
		t.Errorf("%d pairs took %d bytes", pairs, s.file.Len())
	}
	t.Logf("%d bytes", s.file.Len())
}

// BenchmarkWeek records a week in which 1,000 stacks are busy all the time with
// varying amounts and one leaks, and times the report.
func BenchmarkWeek(b *testing.B) {
	const stacks, week, step = 1000, 7 * 24 * time.Hour, 10 * time.Second
	s := newStudio(b, stacks+1)
	random := rand.New(rand.NewPCG(1, 2))
	for leaked := uint64(1 << 40); s.now < week; leaked += 64 {
		for i := range stacks {
			if address := uint64(i*4+1+random.IntN(4)) << 24; random.IntN(2) == 0 {
				s.alloc(address, 4096, i)
			} else {
				s.free(address)
			}
		}
		s.alloc(leaked, 64, stacks)
		s.pass(step)
	}
	s.write(true)
	for b.Loop() {
		outcome, results := report.New(query.Merge(s.read())).Check(report.Gate{NoLeaks: true})
		if outcome != report.Fail || len(results) != 1 || results[0].Finding.Stack.Frames()[0].Function != "f1000" {
			b.Fatalf("%v: %+v", outcome, results)
		}
	}
	b.ReportMetric(float64(s.file.Len())/1e6, "MB")
	if s.file.Len() >= 200e6 {
		b.Errorf("a week takes %d bytes", s.file.Len())
	}
}

// FuzzRead changes chunks before they are packed, since a checksum would stop
// any change to the file itself. Run it with -fuzzminimizetime 0, as make fuzz
// does: its inputs cannot be shrunk, and Go tries for a minute with each.
func FuzzRead(f *testing.F) {
	s := newStudio(f, 2)
	s.alloc(1<<20, 4096, 0)
	s.apply(event.Event{Op: event.AllocBlock, Address: 1 << 20, Size: 512, Origin: event.Origin{Allocator: allocators.PyTorch}})
	for i := range uint64(10) {
		s.alloc((i+2)<<20, 100, 1)
	}
	s.apply(event.Event{Op: event.Measure, Size: 1 << 20})
	s.apply(event.Event{Op: event.Fail, Size: 1 << 40, Code: event.OutOfMemory})
	s.apply(event.Event{Op: event.Exit})
	s.process = &event.Process{PID: 8}
	s.alloc(1<<20, 100, 1)
	s.write(true)
	f.Add(recording.Unpack(s.file.Bytes()))
	f.Fuzz(func(t *testing.T, plain []byte) {
		r, err := recording.Read(bytes.NewReader(recording.Pack(plain)))
		if err != nil {
			r, err = recording.Read(bytes.NewReader(recording.PackAs(1, plain)))
		}
		if err != nil {
			return
		}
		all := report.New(query.Merge(r))
		_ = summary.Write(io.Discard, all)
		_, results := all.Check(report.Gate{NoLeaks: true, NoUnfreed: true, MaxPeak: new(int64(1))})
		summary.WriteCheck(io.Discard, all, results)
		_ = summary.WriteDiff(io.Discard, query.Compare(all.Job, all.Job))
		_ = jsonreport.Write(io.Discard, all)
		_ = page.Write(io.Discard, all)
		for _, at := range []query.Moment{query.End, query.Peak, query.OwnPeak, query.OOM, 0} {
			if p, err := all.Export(query.Selection{At: at}); err == nil {
				if err := p.CheckValid(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}

// A run that has used up its allowance gets a tick only now and then.
func TestDraftShowsThePresentAndLeavesNoTrace(t *testing.T) {
	drafted, plain := newStudio(t, 3), newStudio(t, 3)
	var held int64
	for step := range 6 {
		for _, s := range []*studio{drafted, plain} {
			s.alloc(uint64(step+1)<<20, uint64(100+step), step%3)
			s.write(false)
			s.pace.Reckon(1 << 40)
			s.alloc(uint64(step+1)<<30, uint64(1000+step), step%3)
		}
		held += int64(1100 + 2*step)
		draft, err := drafted.writer.Draft(recording.Update{
			Ticks: []*snapshot.Tick{drafted.analyzer.Peek()}, Snapshot: drafted.analyzer.Snapshot(), Stacks: drafted.stacks,
		})
		if err != nil {
			t.Fatal(err)
		}
		r, err := recording.Read(io.MultiReader(bytes.NewReader(drafted.file.Bytes()), bytes.NewReader(draft)))
		if err != nil {
			t.Fatal(err)
		}
		var inUse int64
		for _, account := range r.Accounts {
			inUse += account.InUse.Bytes
		}
		if peak := r.Devices[0].Peaks[snapshot.Used].Bytes; inUse != held || peak != held {
			t.Fatalf("step %d: %d bytes are in use and the peak is %d, want %d", step, inUse, peak, held)
		}
	}
	drafted.write(true)
	plain.write(true)
	if !bytes.Equal(drafted.file.Bytes(), plain.file.Bytes()) {
		t.Error("the drafts have changed the finished file")
	}
}
