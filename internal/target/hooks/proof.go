package hooks

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/model/calls"
)

// Flaw is the reason why a framework's function cannot be hooked.
type Flaw string

// The possible reasons. Each completes a sentence about the framework.
const (
	flawMissing Flaw = "its allocator's functions are stripped or have new signatures"
	FlawUnused  Flaw = "its allocator does not call the function that vramprof hooks"
	flawLayout  Flaw = "its allocator's objects have an unknown layout"
)

// FlawOf says why a framework's blocks cannot be tracked with its sites.
func FlawOf(sites []Site) Flaw {
	for _, s := range sites {
		if s.Flaw != "" && !s.Hook().Op.IsExtra() {
			return s.Flaw
		}
	}
	return flawMissing
}

var usesMember = [...]func(code []byte, offset int) bool{
	calls.Loads: prologue.LoadsMember, calls.Lowers: prologue.SubtractsFromMember, calls.LoadsFlags: prologue.LoadsByte,
}

const maxCodeBytes = 1 << 16

// inspection is a file with the symbols that one search found in it.
type inspection struct {
	file    *elffile.File
	symbols []elffile.Symbol
}

func (in inspection) code(address, size uint64) []byte {
	return in.file.Bytes(address, min(size, maxCodeBytes))
}

func (in inspection) functions(test func(name string) bool) []elffile.Symbol {
	return slices.DeleteFunc(slices.Clone(in.symbols), func(s elffile.Symbol) bool { return s.Type != elf.STT_FUNC || !test(s.Name) })
}

func (in inspection) flaw(p calls.Proof, address uint64) Flaw {
	if p.Caller != "" {
		// The prefix also finds the parts that the compiler split off.
		callers := in.functions(func(name string) bool { return strings.HasPrefix(name, p.Caller) })
		if len(callers) > 0 && !slices.ContainsFunc(callers, func(s elffile.Symbol) bool { return in.calls(s, address) }) {
			return FlawUnused
		}
	}
	if p.Witness != "" {
		witnesses := in.functions(func(name string) bool { return strings.HasPrefix(name, p.Witness) })
		if !slices.ContainsFunc(witnesses, func(s elffile.Symbol) bool { return usesMember[p.Use](in.code(s.Address, s.Size), p.Offset) }) {
			return flawLayout
		}
	}
	return ""
}

// calls reports whether a function calls an address, directly or through the loader's tables.
func (in inspection) calls(caller elffile.Symbol, address uint64) bool {
	targets, pointers := prologue.Branches(in.code(caller.Address, caller.Size))
	var slots []uint64
	for _, distance := range pointers {
		slots = append(slots, caller.Address+uint64(distance))
	}
	for _, distance := range targets {
		target := caller.Address + uint64(distance)
		if target == address {
			return true
		}
		if slot, isStub := prologue.StubSlot(in.code(target, prologue.PLTEntryBytes)); isStub {
			slots = append(slots, target+uint64(slot))
		}
	}
	return len(slots) > 0 && in.file.Links(slots, address)
}

// site returns the first row that matches a symbol and whose checks pass, or else the
// first that matches, with its flaw.
func (in inspection) site(library calls.Library, symbol elffile.Symbol) (found Site, ok bool) {
	for row := range Table {
		if h := &Table[row]; h.Library == library && h.Matches(symbol.Name) {
			s := Site{Row: row, Address: symbol.Address, Size: symbol.Size, Flaw: in.flaw(h.Proof, symbol.Address)}
			if s.Flaw == "" {
				return s, true
			}
			found, ok = cmp.Or(found, s), true
		}
	}
	return found, ok
}
