// Package debuginfo finds the source lines and inlined calls of addresses, from
// DWARF 2 to 5.
//
// It streams only the compilation units that hold the addresses, and between
// lookups keeps only an index from addresses to units. Whatever is damaged is
// treated as missing.
//
// It exists because debug/dwarf needs whole sections in memory. That took 3 to 14
// times as much memory, even with the sections mapped, and from 0.7 to 4 times as
// much CPU time. debug/dwarf also does not follow references into a dwz file.
// This is the CPU time and peak memory to open a file and name 3,000 addresses:
//
//	File, size of .debug_info      This package   debug/dwarf     The same, mapped
//	libtriton.so 3.9, 135 MiB      1.3 s, 20 MiB  4.1 s, 451 MiB  5.2 s, 244 MiB
//	libnccl.so 2.32, 36 MiB        0.5 s, 27 MiB  0.4 s, 128 MiB  0.4 s, 78 MiB
//	Julia 1.12's sys.so, 22 MiB    0.2 s, 10 MiB  0.3 s, 122 MiB  0.4 s, 66 MiB
//	librbd.so 16.2, 224 MiB, zlib  4.0 s, 50 MiB  4.0 s, 697 MiB  cannot be mapped
//
// For the last file, this package also writes the decompressed sections to
// temporary files. The figures are from "BENCH_FILE=path go test -bench Against"
// on an AMD EPYC, with the file in the page cache.
package debuginfo

import (
	"errors"
	"io"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Frame is a function and a place in it. Any field can be missing.
type Frame struct {
	LinkageName string // mangled
	Name        string // with its namespaces and classes, unless there is a LinkageName
	File        string
	Line        int
	StartLine   int
	Julia       bool // its unit is written in Julia
}

// Data is the DWARF of one file. It is not safe for concurrent use.
type Data struct {
	// Each cursor serves one kind of access, so that its window stays useful.
	pass, info, abbrev, line       *elffile.Cursor
	str, lineStr, strOffsets, addr *elffile.Cursor
	ranges, rangeLists, addrRanges *elffile.Cursor
	closers                        []io.Closer

	shared    *Data  // the file into which dwz moved common entries
	codeStart uint64 // lower addresses belong to code that the linker discarded
	size      uint64 // of all sections
	work      *budget

	index    index
	unitEnds []uint64 // of the units seen so far, from the first
	cache    cache
}

// budget limits the work of one lookup. Records refer to each other, so a small
// crafted file could otherwise ask for work that grows as the square of its size.
type budget struct{ steps int64 }

func (b *budget) spend(steps int) bool {
	b.steps -= int64(steps)
	return b.steps >= 0
}

// cache holds what one lookup has parsed.
type cache struct {
	units   map[uint64]*unit
	abbrevs map[uint64]abbreviations
	records int // roughly how many small records it holds
}

func newCache() cache { return cache{units: map[uint64]*unit{}, abbrevs: map[uint64]abbreviations{}} }

const (
	// The cache is emptied between units once it holds this many records.
	softCacheLimit = 1 << 19
	// One unit can refer to many others. Beyond this many records, no more are parsed.
	hardCacheLimit = 1 << 22
)

// New returns the DWARF of f, or nil if it has none. shared is the file named
// by f's .gnu_debugaltlink, or nil.
func New(f, shared *elffile.File) *Data {
	if _, ok := f.DebugSection("info"); !ok {
		return nil
	}
	d := newData(f, &budget{})
	if shared != nil {
		d.shared = newData(shared, d.work)
		d.size += d.shared.size
		d.closers = append(d.closers, d.shared)
	}
	return d
}

func newData(f *elffile.File, work *budget) *Data {
	const window = 4 << 10
	d := &Data{codeStart: f.CodeStart(), work: work, cache: newCache()}
	open := func(name string) *elffile.Cursor { return elffile.NewCursor(d.openSection(f, name), window) }
	info := d.openSection(f, "info")
	d.pass = elffile.NewCursor(info, elffile.LargeWindow)
	d.info = elffile.NewCursor(info, elffile.SmallWindow)
	d.abbrev, d.line, d.addr = open("abbrev"), open("line"), open("addr")
	d.str, d.lineStr, d.strOffsets = open("str"), open("line_str"), open("str_offsets")
	d.ranges, d.rangeLists, d.addrRanges = open("ranges"), open("rnglists"), open("aranges")
	return d
}

// Close frees the decompressed sections.
func (d *Data) Close() error {
	var errs []error
	for _, c := range d.closers {
		errs = append(errs, c.Close())
	}
	d.closers = nil
	return errors.Join(errs...)
}

// Lookup returns the frames of each link-time address, innermost first, or nil.
// The addresses must be sorted.
func (d *Data) Lookup(addresses []uint64) [][]Frame {
	const baseSteps, stepsPerByte, stepsPerAddress, maxSteps = 1 << 20, 8, 1 << 12, 1 << 31
	d.work.steps = int64(min(maxSteps, baseSteps+stepsPerByte*min(d.size, maxSteps)+stepsPerAddress*uint64(len(addresses))))
	defer d.trimCache(0)

	frames := make([][]Frame, len(addresses))
	for _, group := range d.groupByUnit(addresses) {
		d.trimCache(softCacheLimit)
		u := d.unitAt(group.unit)
		if u == nil {
			continue
		}
		for i, found := range u.lookup(group.addresses) {
			frames[group.positions[i]] = found
		}
	}
	return frames
}

func (d *Data) trimCache(limit int) {
	if d.cache.records >= limit {
		d.cache = newCache()
	}
	if d.shared != nil {
		d.shared.trimCache(limit)
	}
}
