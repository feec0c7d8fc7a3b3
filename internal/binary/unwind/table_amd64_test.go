package unwind

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

var (
	outermost  = Rule{Kind: Outermost}
	returnSlot = Slot{CFA, -8}
	atEntry    = Rule{Kind: Call, CFA: Slot{SP, 8}, Return: returnSlot}
)

func checkRule(t *testing.T, table *Table, what string, address uint64, want Rule) {
	t.Helper()
	if got := table.Rule(address); got != want {
		t.Errorf("%s (%#x): got %+v, want %+v", what, address, got, want)
	}
}

func rulesBetween(table *Table, start, end uint64) []Rule {
	var rules []Rule
	for address := start; address < end; address++ {
		rules = append(rules, table.Rule(address))
	}
	return slices.Compact(rules)
}

func TestInstructions(t *testing.T) {
	f := elftest.Open(t, elftest.Build(t, "gcc", "-shared", "-nostdlib", "testdata/rules_amd64.s"))
	table := NewTable(f)
	extended := Rule{Kind: Call, CFA: Slot{BP, 16}, Return: returnSlot, BP: Slot{CFA, -16}, BX: Slot{CFA, 8}}
	for label, want := range map[string]Rule{
		"extended":           extended,
		"changed":            {Kind: Call, CFA: Slot{BP, 32}, Return: returnSlot, BP: Slot{CFA, 24}},
		"restored":           extended,
		"lost":               {Kind: Call, CFA: Slot{BP, 16}, Return: returnSlot, BP: Slot{Base: Lost}, BX: Slot{Base: Lost}},
		"arithmetic":         {Kind: Call, CFA: Slot{SP, 8}, Indirect: true, Return: returnSlot},
		"plain":              atEntry,
		"added_after_load":   {},
		"underflow":          {},
		"untracked_register": {},
		"other_stack":        {},
		"return_in_register": {},
		"huge_frame":         {},
		"unbalanced":         {},
		"no_cfi":             {},
	} {
		checkRule(t, table, label, elftest.Symbol(t, f, label).Address, want)
	}
	checkRule(t, table, "below the code", 0, Rule{})
	checkRule(t, table, "above the code", 1<<64-1, Rule{})
}

func TestCompilerExpressions(t *testing.T) {
	f := elftest.Open(t, elftest.Build(t, "gcc", "-O2", "-fcf-protection=none", "-Wl,-z,lazy", "testdata/frames.c"))
	table := NewTable(f)

	fn := elftest.Symbol(t, f, "realigned")
	rules := rulesBetween(table, fn.Address, fn.Address+fn.Size)
	if !slices.ContainsFunc(rules, func(r Rule) bool {
		return r.Indirect && r.CFA.Base == BP && r.CFA.Offset < 0 && r.BP == Slot{BP, 0} && r.Return == returnSlot
	}) {
		t.Errorf("no rule loads the CFA of a realigned frame: %+v", rules)
	}

	// An entry is a jump of 6 bytes, a push of 5, and another jump.
	plt, _ := f.Section(".plt")
	checkRule(t, table, "PLT before the push", plt.Address+32+10, atEntry)
	checkRule(t, table, "PLT after the push", plt.Address+32+11, Rule{Kind: Call, CFA: Slot{SP, 16}, Return: returnSlot})
	checkRule(t, table, "_start", f.Entry()+8, outermost)
}

func TestTrampolines(t *testing.T) {
	var signal, context uint64
	out := elftest.Run(t, elftest.Build(t, "gcc", "-O2", "testdata/frames.c"))
	if _, err := fmt.Sscanf(out, "signal %d\ncontext %d\n", &signal, &context); err != nil {
		t.Fatalf("%v in %q", err, out)
	}
	libc := NewTable(elftest.Open(t, elftest.SystemLibrary(t, "libc.so.6")))
	// The offsets are those of the registers in ucontext_t.
	checkRule(t, libc, "__restore_rt", signal-1, Rule{
		Kind: Signal, CFA: Slot{SP, 160}, Indirect: true, Return: Slot{SP, 168}, BP: Slot{SP, 120}, BX: Slot{SP, 128},
	})
	checkRule(t, libc, "__start_context", context-1, outermost)
}

func TestLoaderEntry(t *testing.T) {
	f := elftest.Open(t, elftest.SystemLibrary(t, "ld-linux-x86-64.so.2"))
	table := NewTable(f)
	const constructorCall = 44
	if rules := rulesBetween(table, f.Entry(), f.Entry()+constructorCall+5); !slices.Equal(rules, []Rule{outermost}) {
		t.Errorf("got %+v", rules)
	}

	// Another library's entry point is only the start of its text.
	other := elftest.Open(t, elftest.Build(t, "gcc", "-shared", "-nostdlib", "-Wl,-e,0x1000", "-fno-asynchronous-unwind-tables",
		"-fPIC", "testdata/frames.c"))
	checkRule(t, NewTable(other), "another library's entry", other.Entry()+8, Rule{})
}

func TestGo(t *testing.T) {
	for _, mode := range []string{"exe", "pie"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			path := elftest.BuildGo(t, "-buildmode="+mode, "./testdata/cgo")
			stripped := filepath.Join(t.TempDir(), "stripped")
			elftest.Run(t, "strip", "-o", stripped, path)
			f := elftest.Open(t, path)
			for _, table := range []*Table{NewTable(f), NewTable(elftest.Open(t, stripped))} {
				for name, want := range map[string]Rule{
					"main.main":               FramePointer,
					"runtime.asmcgocall.abi0": FramePointer,
					"runtime.goexit.abi0":     outermost,
					"runtime.mstart.abi0":     outermost,
					"runtime.rt0_go.abi0":     outermost,
					"in_c":                    atEntry,
				} {
					checkRule(t, table, name, elftest.Symbol(t, f, name).Address, want)
				}
			}
		})
	}
}

func TestConcurrentLookups(t *testing.T) {
	f := elftest.Open(t, elftest.SystemLibrary(t, "libc.so.6"))
	start := elftest.Symbol(t, f, "malloc").Address
	want := rulesBetween(NewTable(f), start, start+2000)
	table := NewTable(f)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if got := rulesBetween(table, start, start+2000); !slices.Equal(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
	group.Wait()
}

func FuzzRule(f *testing.F) {
	for _, flag := range []string{"-O2", "-Wl,--no-eh-frame-hdr", "-fno-asynchronous-unwind-tables"} {
		path := elftest.Build(f, "gcc", "-O2", "-g1", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro",
			flag, "testdata/frames.c")
		f.Add(elftest.Read(f, path), elftest.Symbol(f, elftest.Open(f, path), "realigned").Address)
	}
	f.Fuzz(func(t *testing.T, image []byte, address uint64) {
		file, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
		if err != nil {
			return
		}
		for _, rule := range rulesBetween(NewTable(file), address, address+100) {
			valid := rule == Rule{} || rule == outermost
			if rule.Kind == Call || rule.Kind == Signal {
				valid = rule.CFA.Base >= SP && rule.CFA.Base <= BX && rule.Return.Base >= CFA && rule.Return.Base <= BX
			}
			if !valid {
				t.Errorf("a walk cannot follow %+v", rule)
			}
		}
	})
}

func BenchmarkRule(b *testing.B) {
	f := elftest.Open(b, elftest.SystemLibrary(b, "libstdc++.so.6"))
	text, _ := f.Section(".text")
	table := NewTable(f)
	for i := uint64(0); b.Loop(); i++ {
		table.Rule(text.Address + i*1000003%text.Size)
	}
}
