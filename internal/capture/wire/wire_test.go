package wire

import (
	"bytes"
	"encoding/binary"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/unwind"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// limit reads a constant of wire.h, since a test cannot use cgo.
func limit(t *testing.T, name string) int {
	header, _ := os.ReadFile("wire.h")
	match := regexp.MustCompile(`\b` + name + ` = (\d+)\b`).FindSubmatch(header)
	if match == nil {
		t.Fatalf("wire.h has no %s", name)
	}
	value, _ := strconv.Atoi(string(match[1]))
	return value
}

func TestTableFits(t *testing.T) {
	if len(hooks.Table) > limit(t, "MAX_HOOKS") {
		t.Errorf("there are %d rows", len(hooks.Table))
	}
	operands, ops, stackWords := limit(t, "MAX_OPERANDS"), limit(t, "MAX_OPS"), limit(t, "STACK_WORDS")
	for i, h := range hooks.Table {
		if len(provided[i]) > operands || int(h.Op) >= ops || h.StackWords() > stackWords {
			t.Errorf("%s has %d operands, op %d and %d stack words", h.Symbol, len(provided[i]), h.Op, h.StackWords())
		}
		for _, c := range []calls.Condition{h.ReportIf, h.StackIf} {
			if c.Mask != 0 && !h.Has(c.Field) {
				t.Errorf("%s tests a field that it lacks", h.Symbol)
			}
		}
	}
}

const returned, withOpName, withLabels = 1, 16, 64

// record lays out a struct record of process 2 and thread 3.
func record(symbol string, flags uint8, values [8]uint64, frames ...uint64) []byte {
	row := slices.IndexFunc(hooks.Table, func(h calls.Hook) bool { return h.Symbol == symbol })
	var b bytes.Buffer
	for _, field := range []any{uint64(1), [3]uint32{2, 3, 4}, uint8(row), flags, uint16(len(frames)), uint64(5), values, frames} {
		_ = binary.Write(&b, binary.LittleEndian, field)
	}
	return b.Bytes()
}

func TestDecode(t *testing.T) {
	name := binary.LittleEndian.Uint64([]byte("\x00\x00dense\x00"))
	data := record("cuCtxCreate_v2", returned|withOpName, [8]uint64{0xabc << 32, 0xdead<<32 | 5}, 0x10, 0x20, name, 1)
	var c Call
	if err := c.Decode(data); err != nil {
		t.Fatal(err)
	}
	values := [calls.Fields]uint64{calls.Handle: 0xabc << 32, calls.Device: 5}
	if c.Order != 1 || c.PID != 2 || c.TID != 3 || c.Result != 4 || !c.Returned || c.Truncated || c.Values != values {
		t.Errorf("got %+v", c)
	}
	words, op := c.SplitOpName()
	if native := SplitStack(words, false).Native; op != "dense" || len(native) != 2 || native[1].Address != 0x20 {
		t.Errorf("got the op %q and the frames %+v", op, native)
	}
	for size := range len(data) {
		if c.Decode(data[:size]) == nil {
			t.Errorf("the first %d of %d bytes passed for a record", size, len(data))
		}
	}
}

// labelled lays out a record with one frame, and then a struct labels with a shape.
func labelled(rank uint8, sizes ...uint64) []byte {
	data := record("cudaMalloc", withLabels, [8]uint64{}, 0x1000)
	for _, field := range []any{[2]uint64{9, 8}, [3]uint32{7, 6, 5}, [4]uint8{1, 15, rank}, sizes} {
		data, _ = binary.Append(data, binary.LittleEndian, field)
	}
	return data
}

func TestDecodeLabels(t *testing.T) {
	var c Call
	data := labelled(2, 30, 70)
	want := Labels{9, 8, 7, 6, 5, Shape{true, 15, 2, [MaxRank]uint64{30, 70}}}
	if err := c.Decode(data); err != nil || !c.HasLabels || c.Labels != want || len(c.Stack) != 8 {
		t.Errorf("got %+v, %v", c, err)
	}
	if err := c.Decode(record("cudaMalloc", 0, [8]uint64{})); err != nil || c.HasLabels || c.Labels != (Labels{}) {
		t.Errorf("the next call has %+v, %v", c.Labels, err)
	}
	for size := range len(data) {
		if c.Decode(data[:size]) == nil {
			t.Errorf("the first %d of %d bytes passed for a record", size, len(data))
		}
	}
	if c.Decode(labelled(MaxRank+1, make([]uint64, MaxRank+1)...)) == nil {
		t.Error("a shape with too many dimensions passed")
	}
}

// A thread follows a chain of rows, so an answer must never lead to a row that has been replaced.
func TestRowsOfFactsAreSharedAndReused(t *testing.T) {
	c := NewRuleCache(make([]byte, RuleCacheBytes))
	common := factRow{facts: [7]uint64{1}}
	for i := range uint64(3 * len(c.shared.facts)) {
		first := c.storeRow(common)
		second := c.storeRow(factRow{previous: first, facts: [7]uint64{2 + i}})
		for serial, fact := range map[uint32]uint64{first: 1, second: 2 + i} {
			if row := c.shared.facts[int(serial)%len(c.shared.facts)]; uint32(row.serial) != serial || uint64(row.facts[0]) != fact {
				t.Fatalf("row %d is %+v, want the fact %d", serial, row, fact)
			}
		}
	}
	if rows := len(c.shared.facts); len(c.facts.serials) > rows || int(c.facts.last) > 3*rows+4 {
		t.Errorf("%d rows were written and %d are known, with room for %d", c.facts.last, len(c.facts.serials), rows)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(record("cudaMalloc", returned, [8]uint64{1, 2}, 1<<63|1<<40, 1<<63, 0x1000))
	f.Add(record("cudaMalloc", withOpName, [8]uint64{}, 0x1000, 'x', 1<<64-1))
	f.Add(record("cudaMalloc", withOpName, [8]uint64{}))
	f.Add(labelled(2, 30, 70))
	f.Add(record("no such row", 0, [8]uint64{}))
	f.Add(record("cudaFree", 0, [8]uint64{}, make([]uint64, 513)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		var c Call
		if c.Decode(data) != nil {
			return
		}
		words, op := c.SplitOpName()
		stack := SplitStack(words, c.Truncated)
		if used := MinRecordBytes + 8*(len(stack.Native)+len(stack.Python)) + len(op); used > len(data) {
			t.Errorf("%d bytes were made of %d", used, len(data))
		}
	})
}

// cachedRules counts a process's entries as a traced thread would see them.
func cachedRules(t *testing.T, c *RuleCache, pid uint32) (count int) {
	for i := range c.shared.sets {
		for _, entry := range c.shared.sets[i].ways {
			if uint32(entry.pid) != pid {
				continue
			}
			if count++; entry.version%2 != 0 || uint64(entry.rule.cfa_offset) != uint64(entry.pc) {
				t.Fatalf("a reader would find %+v", entry)
			}
		}
	}
	return count
}

func TestRuleCache(t *testing.T) {
	c := NewRuleCache(make([]byte, RuleCacheBytes))
	store := func(pid uint32, rules int) {
		for pc := range rules {
			c.Store(pid, uint64(pc), unwind.Rule{Kind: unwind.Call, CFA: unwind.Slot{Base: unwind.SP, Offset: int32(pc)}})
		}
	}
	store(1, 1000)
	store(1, 1000)
	c.ForgetRule(1, 5)
	c.ForgetRule(2, 6)
	if got := cachedRules(t, c, 1); got != 999 {
		t.Errorf("got %d rules, want 999", got)
	}

	// The second process evicts rules of the first, which then has no claim to their places.
	capacity := len(c.shared.sets) * len(c.shared.sets[0].ways)
	store(2, 2*capacity)
	first, second := cachedRules(t, c, 1), cachedRules(t, c, 2)
	if first == 999 || first+second != capacity {
		t.Errorf("a full cache has %d and %d rules in %d places", first, second, capacity)
	}
	c.Forget(1)
	if first, after := cachedRules(t, c, 1), cachedRules(t, c, 2); first != 0 || after != second {
		t.Errorf("after Forget there are %d and %d rules, want 0 and %d", first, after, second)
	}
}
