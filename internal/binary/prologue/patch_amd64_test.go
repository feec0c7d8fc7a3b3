package prologue_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/binary/prologue"
)

// patchable gives, for each function of testdata/functions_amd64.s, where the uprobe
// and the jump belong. A jump before offset 12 is the last resort.
var patchable = map[string]struct{ probe, jump int }{
	"frame_first":              {0, 13},
	"check_first":              {12, 13},
	"endbr_first":              {4, 12},
	"endbr_without_push":       {0, 12},
	"subtract_first":           {0, 13},
	"load_first":               {0, 13},
	"test_first":               {0, 13},
	"short_branches":           {0, 13},
	"immediate_after_distance": {0, 13},
	"tail_call":                {0, 1},
	"tail_call_through_table":  {0, 2},
	"early_call":               {0, 1},
	"early_loop":               {0, 1},
	"vector_body":              {0, 13},
}

var refused = map[string]string{
	"changes_argument_first":    "starts with 48 83 c7 01",
	"moves_into_argument_first": "cannot be undone",
	"stores_first":              "cannot be undone",
	"subtracts_register_first":  "cannot be undone",
	"pushes_half_word":          "cannot be undone",
	"only_jumps":                "cannot be undone",
	"too_short":                 "too short",
	"calls_at_once":             "CALL at offset 1 cannot be moved",
	"branches_on_rcx":           "JRCXZ at offset 1 cannot be moved",
	"loops_at_once":             "branches back",
	"loops_after_vector_code":   "branches back",
	"vector_at_once":            "unknown instruction",
}

// program is the test's executable, to be patched as a file.
type program struct {
	path    string
	image   []byte
	symbols map[string]elf.Symbol
	text    *elf.Section
}

func build(t testing.TB) *program {
	t.Helper()
	p := &program{symbols: map[string]elf.Symbol{}}
	p.path = elftest.Build(t, "gcc", "-no-pie", "testdata/caller.c", "testdata/functions_amd64.s")
	p.image = elftest.Read(t, p.path)
	file, err := elf.NewFile(bytes.NewReader(p.image))
	if err != nil {
		t.Fatal(err)
	}
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range symbols {
		p.symbols[s.Name] = s
	}
	p.text = file.Section(".text")
	return p
}

// code returns the part of a copy of the executable that a symbol covers.
func (p *program) code(image []byte, name string) []byte {
	s := p.symbols[name]
	return image[s.Value-p.text.Addr+p.text.Offset:][:s.Size:s.Size]
}

const hookNumber = 1000

// patched returns the path of a copy in which one function is diverted.
func (p *program) patched(t *testing.T, name string) string {
	t.Helper()
	patch, err := prologue.Plan(p.code(p.image, name))
	if err != nil {
		t.Fatal(err)
	}
	replacement, stub, err := patch.Assemble(p.symbols[name].Value, p.symbols["stub"].Value, p.symbols["entry"].Value, hookNumber)
	if err != nil {
		t.Fatal(err)
	}
	image := bytes.Clone(p.image)
	copy(p.code(image, name)[patch.Offset:], replacement)
	copy(p.code(image, "stub"), stub)
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, image, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPatchedFunctionsRunAsBefore(t *testing.T) {
	const calls = 9
	p := build(t)
	for name := range patchable {
		t.Run(name, func(t *testing.T) {
			address := strconv.FormatUint(p.symbols[name].Value, 10)
			results, _, _ := strings.Cut(elftest.Run(t, p.path, address), "\n")
			want := fmt.Sprintf("%s\n%d 1\n", results, calls*hookNumber)
			if got := elftest.Run(t, p.patched(t, name), address); got != want {
				t.Errorf("the patched program prints\n%swant\n%s", got, want)
			}
		})
	}
}

var listedInstruction = regexp.MustCompile(`(?m)^ +([0-9a-f]+):\t(.*)$`)

// disassemble returns what objdump makes of a function, by offset.
func (p *program) disassemble(t *testing.T, path, name string) map[int]string {
	listing := map[int]string{}
	text := elftest.Run(t, "objdump", "--no-show-raw-insn", "--disassemble="+name, path)
	for _, match := range listedInstruction.FindAllStringSubmatch(text, -1) {
		address, _ := strconv.ParseUint(match[1], 16, 64)
		listing[int(address-p.symbols[name].Value)] = match[2]
	}
	return listing
}

func TestPatchLeavesRoomForOtherTools(t *testing.T) {
	p := build(t)
	for name, want := range patchable {
		t.Run(name, func(t *testing.T) {
			if got := prologue.ProbeOffset(p.code(p.image, name)); got != want.probe {
				t.Errorf("the uprobe goes at %d, want %d", got, want.probe)
			}
			before, after := p.disassemble(t, p.path, name), p.disassemble(t, p.patched(t, name), name)
			if !regexp.MustCompile(`^jmp .*<stub>`).MatchString(after[want.jump]) {
				t.Errorf("there is no jump to the stub at %d: %v", want.jump, after)
			}
			for _, offset := range slices.Sorted(maps.Keys(after)) {
				switch text := after[offset]; {
				case offset <= want.probe && text != before[offset]:
					t.Errorf("%q at %d has become %q", before[offset], offset, text)
				case offset > want.probe && offset < want.jump && !regexp.MustCompile(`^(push|pop) +%rax$`).MatchString(text):
					t.Errorf("%q at %d is not padding", text, offset)
				}
			}
		})
	}
}

func TestUnsafeProloguesAreRefused(t *testing.T) {
	p := build(t)
	for name, reason := range refused {
		if _, err := prologue.Plan(p.code(p.image, name)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: the error is %v, want one with %q", name, err, reason)
		}
	}
}

func TestStubMustBeWithinReach(t *testing.T) {
	const function = 0x7f00_0000_0000
	p := build(t)
	patch, err := prologue.Plan(p.code(p.image, "frame_first"))
	if err != nil {
		t.Fatal(err)
	}
	for distance, reaches := range map[int64]bool{1 << 30: true, -1 << 30: true, 1<<31 + 4096: false, -1<<31 - 4096: false, 1 << 32: false} {
		if _, _, err := patch.Assemble(function, uint64(function+distance), 0, 0); (err == nil) != reaches {
			t.Errorf("with the stub %#x away, the error is %v", distance, err)
		}
	}
}

func FuzzPlanAndAssemble(f *testing.F) {
	const function = 0x7f00_0000_0000
	p := build(f)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(patchable)), slices.Sorted(maps.Keys(refused))) {
		f.Add(p.code(p.image, name), int32(-1<<20))
	}
	f.Add([]byte{}, int32(0))
	f.Add([]byte{0x55, 0x66, 0xc5}, int32(1<<31-1))
	f.Fuzz(func(t *testing.T, code []byte, distance int32) {
		untouched := bytes.Clone(code)
		patch, err := prologue.Plan(code)
		if err != nil {
			return
		}
		if patch.Offset <= prologue.ProbeOffset(code) || !bytes.HasPrefix(code[patch.Offset:], patch.Original) {
			t.Fatalf("the patch is at %d over % x, and the uprobe at %d", patch.Offset, patch.Original, prologue.ProbeOffset(code))
		}
		replacement, stub, err := patch.Assemble(function, uint64(function+int64(distance)), 0, 0)
		if err != nil {
			return
		}
		// The shim's struct patch has room for this many.
		const patchBytes = 40
		if len(replacement) != len(patch.Original) || len(replacement) > patchBytes || len(stub) > prologue.StubBytes {
			t.Errorf("% x replaces % x, with a stub of %d bytes", replacement, patch.Original, len(stub))
		}
		if patch.IsApplied(patch.Original) || !patch.IsApplied(replacement) && !bytes.Equal(replacement, patch.Original) {
			t.Errorf("IsApplied does not tell % x from % x", replacement, patch.Original)
		}
		if !bytes.Equal(code, untouched) {
			t.Error("the caller's copy of the code was changed")
		}
	})
}
