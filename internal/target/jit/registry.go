package jit

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/vramprof/vramprof/internal/binary/unwind"
)

const (
	descriptorSymbol = "__jit_debug_descriptor"
	maxObjects       = 1 << 18
)

// descriptor and listEntry are GDB's struct jit_descriptor and struct jit_code_entry.
type descriptor struct {
	Version, Action uint32
	Relevant, First uint64
}

type listEntry struct {
	Next, Previous uint64
	Object         object
}

// object is where an ELF image lies in the process.
type object struct{ Address, Size uint64 }

func (o object) reader(memory io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(memory, int64(o.Address), int64(o.Size))
}

// registry indexes the list of objects behind one descriptor.
type registry struct {
	address uint64
	seen    map[object]bool
	code    []loadedCode
}

type loadedCode struct {
	span
	object object
}

func readStruct(memory io.ReaderAt, address uint64, value any) bool {
	return address <= math.MaxInt64 &&
		binary.Read(io.NewSectionReader(memory, int64(address), int64(binary.Size(value))), le, value) == nil
}

// update indexes the objects registered since the last call. LLVM adds an object to
// the head of the list only when it is complete, so it is safe for other threads to
// compile meanwhile.
func (r *registry) update(memory io.ReaderAt) {
	var d descriptor
	if !readStruct(memory, r.address, &d) || d.Version != 1 {
		return
	}
	if r.seen == nil {
		r.seen = map[object]bool{}
	}
	var added []loadedCode
	entry := listEntry{Next: d.First}
	for entry.Next != 0 && max(len(r.seen), len(r.code)+len(added)) < maxObjects &&
		readStruct(memory, entry.Next, &entry) && !r.seen[entry.Object] {
		o := entry.Object
		r.seen[o] = true
		if o.Size > maxObjectBytes || o.Address > math.MaxInt64 {
			continue
		}
		for _, s := range codeSpans(readSections(o.reader(memory))) {
			added = append(added, loadedCode{s, o})
		}
	}
	slices.Reverse(added)
	r.code = append(r.code, added...)
}

// find describes an address from the newest object that holds it.
func (r *registry) find(memory io.ReaderAt, address uint64) (Code, unwind.Rule) {
	r.update(memory)
	for _, p := range slices.Backward(r.code) {
		if !p.holds(address) {
			continue
		}
		image := make([]byte, p.object.Size)
		if _, err := io.ReadFull(p.object.reader(memory), image); err != nil {
			break
		}
		return describe(image, address)
	}
	return Code{}, unwind.Rule{}
}
