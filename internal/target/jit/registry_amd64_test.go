package jit

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/binary/unwind"
)

const loadAddress = 0x7f12_3456_0000

// fixture is testdata/object.c, compiled.
type fixture struct {
	image []byte
	// calls holds, for each function, an offset in its call instruction.
	calls map[string]uint64
}

func compile(t testing.TB) fixture {
	t.Helper()
	path := elftest.Build(t, "gcc", "-c", "-g", "-O1", "-fomit-frame-pointer", "-mcmodel=small", "testdata/object.c")
	f := fixture{elftest.Read(t, path), map[string]uint64{}}
	for _, name := range []string{"julia_train_42", "jfptr_train_43", "foreign"} {
		s := elftest.Symbol(t, elftest.Load(t, f.image), name)
		const epilogue = 5 // add $8,%rsp; ret
		f.calls[name] = s.Address + s.Size - epilogue - 1
	}
	return f
}

// at returns the image as a compiler registers it, once the code is at an address.
func (f fixture) at(t testing.TB, address uint64) []byte {
	t.Helper()
	image := bytes.Clone(f.image)
	sections := readSections(bytes.NewReader(image))
	for i, s := range sections {
		if flags := elf.SectionFlag(s.Flags); flags&elf.SHF_EXECINSTR != 0 {
			sections[i].Addr = address
		} else if flags&elf.SHF_ALLOC != 0 {
			sections[i].Addr = address + 0x1000
		}
	}
	const shoff = 40
	if _, err := binary.Encode(image[le.Uint64(image[shoff:]):], le, sections); err != nil {
		t.Fatal(err)
	}
	return image
}

// memory is a process that has its descriptor at address 0.
type memory []byte

const firstEntry = 16 // the offset of descriptor.First

func newMemory() memory {
	m, _ := binary.Append(nil, le, descriptor{Version: 1})
	return m
}

func (m *memory) register(image []byte) (entry uint64) {
	o := object{uint64(len(*m)), uint64(len(image))}
	entry = o.Address + o.Size
	*m, _ = binary.Append(append(*m, image...), le, listEntry{Next: le.Uint64((*m)[firstEntry:]), Object: o})
	le.PutUint64((*m)[firstEntry:], entry)
	return entry
}

func places(code Code) (all []string) {
	for _, f := range code.Frames() {
		all = append(all, fmt.Sprintf("%s %s:%d", f.Function, filepath.Base(f.File), f.Line))
	}
	return all
}

func TestRegistry(t *testing.T) {
	f, m := compile(t), newMemory()
	var r registry
	find := func(address uint64) (Code, unwind.Rule) { return r.find(bytes.NewReader(m), address) }

	m.register(f.at(t, loadAddress))
	code, rule := find(loadAddress + f.calls["julia_train_42"])
	if want := []string{"layer object.c:6", "train object.c:10"}; !slices.Equal(places(code), want) || code.Kind() != JuliaFunction {
		t.Errorf("the function is %q, want Julia's %q", places(code), want)
	}
	if want := (unwind.Slot{Base: unwind.SP, Offset: 16}); rule.Kind != unwind.Call || rule.CFA != want {
		t.Errorf("the rule is %+v, want a call with the CFA %+v", rule, want)
	}
	if wrapper, _ := find(loadAddress + f.calls["jfptr_train_43"]); !wrapper.Known() || wrapper.Kind() != JuliaWrapper {
		t.Errorf("%q is not marked as a wrapper", places(wrapper))
	}
	for _, address := range []uint64{loadAddress + f.calls["foreign"], loadAddress - 1, 2 * loadAddress} {
		if other, _ := find(address); other.Known() {
			t.Errorf("%#x is named %q", address, places(other))
		}
	}

	m.register([]byte("not an object"))
	m.register(f.at(t, 2*loadAddress))
	if again, _ := find(2*loadAddress + f.calls["julia_train_42"]); again != code {
		t.Errorf("at another address the function is %q, which does not equal %q", places(again), places(code))
	}
}

func TestRegistryWithCycle(t *testing.T) {
	f, m := compile(t), newMemory()
	oldest := m.register(f.at(t, loadAddress))
	newest := m.register(f.at(t, 2*loadAddress))
	le.PutUint64(m[oldest:], newest)
	var r registry
	if code, _ := r.find(bytes.NewReader(m), loadAddress+f.calls["julia_train_42"]); !code.Known() || len(r.code) != 2 {
		t.Errorf("found %q among %d objects, want a name among 2", places(code), len(r.code))
	}
}

func FuzzRegistry(f *testing.F) {
	fixture, m := compile(f), newMemory()
	f.Add(bytes.Clone(m), uint64(0))
	m.register(fixture.at(f, loadAddress))
	for _, offset := range fixture.calls {
		f.Add([]byte(m), loadAddress+offset)
	}
	f.Fuzz(func(t *testing.T, m []byte, address uint64) {
		var r registry
		code, _ := r.find(bytes.NewReader(m), address)
		if code.Known() && !slices.ContainsFunc(r.code, func(p loadedCode) bool { return p.holds(address) }) {
			t.Errorf("%#x is in no object, and is named %q", address, places(code))
		}
	})
}
