package shim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// journal notes what a sink is told.
type journal struct {
	source.Sink
	lines []string
}

func (j *journal) Lost(uint64)          {}
func (j *journal) Start(source.Process) {}
func (j *journal) Call(c *wire.Call) {
	j.lines = append(j.lines, fmt.Sprintf("%d:%d", c.PID, c.Result))
}
func (j *journal) Exit(pid uint32)               { j.lines = append(j.lines, fmt.Sprintf("%d:exit", pid)) }
func (j *journal) Warn(uint32, warnings.Warning) { j.lines = append(j.lines, "gap") }

// bench is a tracer whose processes are played by the test.
type bench struct {
	*tracer
	t *testing.T
}

func newBench(t *testing.T) bench {
	c, err := openChannel()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.abandon()
		c.file.Close()
	})
	return bench{&tracer{channel: c}, t}
}

func (b bench) addProcess(pid uint32) *process {
	r, err := b.takeRing()
	if err != nil {
		b.t.Fatal(err)
	}
	p := &process{ring: r, Tracee: source.NewTracee(b.nextOrder(), source.Process{PID: pid}, &b.backlog, b.rules)}
	b.processes = append(b.processes, p)
	return p
}

const recordWords = wire.MinRecordBytes/8 + 8

// begin writes the first words of a record that is told by its result, as
// ring.c does. The function that it returns writes the rest and the commit word.
func (b bench) begin(p *process, result uint32, words int) (finish func()) {
	position := word64(&p.ring.shared.reserved).Add(1+recordWords) - 1 - recordWords
	record := make([]byte, 8*recordWords)
	binary.LittleEndian.PutUint64(record, b.nextOrder())
	binary.LittleEndian.PutUint32(record[8:], p.PID)
	binary.LittleEndian.PutUint32(record[16:], result)
	write := func(words int) {
		for i := range words {
			word64(p.ring.word(position + 1 + uint64(i))).Store(binary.LittleEndian.Uint64(record[8*i:]))
		}
	}
	write(words)
	return func() {
		write(recordWords)
		word64(p.ring.word(position)).Store(((position+1)*0x9e3779b97f4a7c15|1<<63)>>16<<16 | recordWords)
	}
}

func (b bench) send(p *process, result uint32) { b.begin(p, result, 0)() }

func (b bench) round(last bool) []string {
	var j journal
	b.deliver(&j, last)
	return j.lines
}

func (b bench) wantRound(want ...string) {
	b.t.Helper()
	if got := b.round(false); !slices.Equal(got, want) {
		b.t.Errorf("the round delivers %q, want %q", got, want)
	}
}

// lap fills a ring with records that have been read, until its end is some words ahead.
func (b bench) lap(p *process, short uint64) {
	for p.ring.position+short < uint64(len(p.ring.shared.words)) {
		b.send(p, 0)
		b.round(false)
	}
}

func TestRingsAreMergedInOrder(t *testing.T) {
	b := newBench(t)
	one, two := b.addProcess(1), b.addProcess(2)
	for i, p := range []*process{two, one, one, two, one} {
		b.send(p, uint32(i))
	}
	b.wantRound("2:0", "1:1", "1:2", "2:3", "1:4")
	b.wantRound()
}

func TestDeathInsideARecordCostsOnlyThatRecord(t *testing.T) {
	// On a second lap, the hole holds the commit words and records of the first.
	for _, short := range []uint64{1 << 30, 2 * recordWords, 0} {
		for words := range recordWords + 1 {
			t.Run(fmt.Sprintf("%d_words_%d_before_the_end", words, short), func(t *testing.T) {
				b := newBench(t)
				victim, other := b.addProcess(1), b.addProcess(2)
				b.lap(victim, short)
				b.send(victim, 1)
				b.begin(victim, 2, words)
				b.send(victim, 3)
				b.send(other, 4)
				b.wantRound("1:1", "2:4")

				b.end(victim, b.nextOrder())
				b.send(other, 5)
				b.wantRound("1:3", "1:exit", "2:5")

				successor := b.addProcess(3)
				if successor.ring != victim.ring {
					t.Error("the ring was not used again")
				}
				b.wantRound()
				b.send(successor, 6)
				b.wantRound("3:6")
			})
		}
	}
}

func TestSlowWriterIsWaitedFor(t *testing.T) {
	b := newBench(t)
	p := b.addProcess(1)
	finish := b.begin(p, 1, 3)
	b.send(p, 2)
	b.wantRound()
	finish()
	b.wantRound("1:1", "1:2")
}

func TestLastRoundWaitsForNobody(t *testing.T) {
	b := newBench(t)
	p := b.addProcess(1)
	b.begin(p, 1, 3)
	b.send(p, 2)
	if got := b.round(true); !slices.Equal(got, []string{"1:2"}) {
		t.Errorf("the last round delivers %q", got)
	}
}

func TestAbandonedRecordReleasesWriters(t *testing.T) {
	b := newBench(t)
	p, now := b.addProcess(1), time.Now()
	wantStuck := func(after time.Duration, want bool) {
		t.Helper()
		now = now.Add(after)
		p.ring.finishRound(now)
		if got := p.ring.shared.stuck != 0; got != want {
			t.Errorf("the ring is stuck: %t, want %t", got, want)
		}
	}
	wantStuck(0, false)
	wantStuck(time.Hour, false)
	finish := b.begin(p, 1, 0)
	wantStuck(stuckAfter/2, false)
	wantStuck(stuckAfter, true)
	finish()
	wantStuck(0, false)
}

func TestOverwrittenRecordIsDroppedAndAdmitted(t *testing.T) {
	b := newBench(t)
	p, other := b.addProcess(1), b.addProcess(2)
	b.send(p, 1)
	word64(p.ring.word(2)).Store(uint64(other.PID))
	b.send(p, 2)
	b.wantRound("1:2", "gap")
}

func TestRingsRunOut(t *testing.T) {
	b := newBench(t)
	b.processes = make([]*process, source.MaxProcesses)
	if _, err := b.takeRing(); !errors.Is(err, errTooManyProcesses) {
		t.Errorf("got %v", err)
	}
}
