package bpf

import (
	"encoding/binary"
	"io"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/space"
)

// loader follows the list of libraries that the dynamic loader keeps for debuggers; see <link.h>. The list
// says where the new libraries are, so vramprof need not read all mappings again at each dlopen. That matters
// for a process that loads thousands of libraries.
type loader struct {
	debug  uint64 // the address of its struct r_debug, or 0
	last   uint64 // the list's last entry when it was last consistent, or 0
	adding bool
}

// The start of struct r_debug, and of struct link_map.
type (
	debugHeader struct {
		_, First, _ uint64
		State       uint32
	}
	listEntry struct{ Bias, _, Dynamic, Next, Previous uint64 }
)

const (
	listConsistent = iota
	listAdding
	listDeleting
)

// maxLibraries ends the walk of a damaged list.
const maxLibraries = 1 << 16

// serveLoad serves a thread that waits before or after the loader changes its list.
func (p *process) serveLoad(order uint64) {
	l := &p.loader
	var header debugHeader
	known := l.debug != 0 && readAt(p.Memory, l.debug, &header)
	wasAdding := l.adding
	if l.adding = known && header.State == listAdding; l.adding || known && header.State == listDeleting {
		return
	}
	if known && wasAdding && header.State == listConsistent && l.last != 0 {
		if added := l.walk(p.Memory, l.last); added.First <= added.Last {
			p.Extend(order, added)
			return
		}
	}
	p.Refresh(order)
	if l.debug == 0 {
		l.debug = findDebugHeader(p.Tracee)
	}
	if l.last = 0; readAt(p.Memory, l.debug, &header) && header.State == listConsistent {
		l.walk(p.Memory, header.First)
	}
}

// walk goes from an entry to the last, and returns the range of the libraries
// after that entry. The range is empty if there are none, or the list is damaged.
func (l *loader) walk(memory io.ReaderAt, from uint64) space.Range {
	none := space.Range{First: ^uint64(0)}
	added, at := none, from
	l.last = 0
	for previous, count := uint64(0), 0; at != 0; count++ {
		var entry listEntry
		if count > maxLibraries || !readAt(memory, at, &entry) {
			return none
		}
		if at != from {
			if entry.Previous != previous || entry.Bias > entry.Dynamic {
				return none
			}
			added = space.Range{First: min(added.First, entry.Bias), Last: max(added.Last, entry.Dynamic)}
		}
		if previous, at = at, entry.Next; at == 0 {
			l.last = previous
		}
	}
	return added
}

func findDebugHeader(t *source.Tracee) uint64 {
	for _, m := range t.Space().Without(nil) {
		if m.Defines(calls.Load) {
			if found, _ := m.Module.ELF.Exports("_r_debug"); len(found) > 0 {
				return m.Bias + found[0].Address
			}
		}
	}
	return 0
}

func readAt(memory io.ReaderAt, address uint64, into any) bool {
	return binary.Read(io.NewSectionReader(memory, int64(address), int64(binary.Size(into))), binary.NativeEndian, into) == nil
}
