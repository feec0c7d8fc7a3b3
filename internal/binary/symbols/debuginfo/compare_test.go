package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

// BenchmarkAgainstDebugDWARF gives the figures in the package comment. Each run
// opens the file and names addresses that are spread over all its code.
//
// debug/dwarf gets its best case. It loads only the sections that it needs, is
// told the unit of each address for free, skips the children of entries that
// cannot hold an address, and does not look for namespaces.
func BenchmarkAgainstDebugDWARF(b *testing.B) {
	path := elftest.LargeFile(b)
	for _, count := range []int{300, 3000} {
		addresses, byUnit := sample(path, count)
		var ours [][]Frame
		elftest.Measure(b, fmt.Sprintf("%d/debuginfo", count), func(b *testing.B) {
			d := New(elftest.Open(b, path), nil)
			defer d.Close()
			ours = d.Lookup(addresses)
		})
		for _, how := range []string{"read", "mmap"} {
			elftest.Measure(b, fmt.Sprintf("%d/dwarf-%s", count, how), func(b *testing.B) {
				d, unmap := openStandard(path, how == "mmap")
				defer unmap()
				theirs := make(map[uint64][]Frame)
				for unit, addresses := range byUnit {
					for i, frames := range lookupStandard(d, unit, addresses) {
						theirs[addresses[i]] = frames
					}
				}
				same := 0
				for i, frames := range ours {
					if slices.EqualFunc(frames, theirs[addresses[i]], func(a, b Frame) bool { return a.Line == b.Line }) {
						same++
					}
				}
				// Skipping children loses a few functions, such as GCC's lambdas.
				if same < len(ours)*8/10 {
					b.Fatalf("the readers agree on only %d of %d addresses", same, len(ours))
				}
				b.ReportMetric(100*float64(same)/float64(count), "%same")
			})
		}
	}
}

// sample returns sorted addresses at equal distances in the code that has DWARF,
// and the same addresses by the offset of their unit.
func sample(path string, count int) (addresses []uint64, byUnit map[dwarf.Offset][]uint64) {
	d, unmap := openStandard(path, true)
	defer unmap()
	var x index
	for r := d.Reader(); ; r.SkipChildren() {
		root := elftest.Must(r.Next())
		if root == nil {
			break
		}
		for _, pcs := range elftest.Must(d.Ranges(root)) {
			const firstPage = 4096 // where the linker leaves discarded code
			if pcs[0] >= firstPage && pcs[1] > pcs[0] {
				x.add(span{pcs[0], pcs[1], uint64(root.Offset)})
			}
		}
	}
	x.normalize()
	var total, passed uint64
	for _, s := range x.spans {
		total += s.high - s.low
	}
	byUnit = make(map[dwarf.Offset][]uint64)
	next := func() uint64 { return uint64(len(addresses)) * total / uint64(count) }
	for _, s := range x.spans {
		for next() < passed+s.high-s.low {
			address, unit := s.low+next()-passed, dwarf.Offset(s.unit)
			addresses, byUnit[unit] = append(addresses, address), append(byUnit[unit], address)
		}
		passed += s.high - s.low
	}
	return addresses, byUnit
}

// openStandard reads the sections, or with mmap set maps those that are not compressed.
func openStandard(path string, mmap bool) (d *dwarf.Data, unmap func()) {
	file := elftest.Must(os.Open(path))
	defer file.Close()
	image := elftest.Must(syscall.Mmap(int(file.Fd()), 0, int(elftest.Must(file.Stat()).Size()), syscall.PROT_READ, syscall.MAP_PRIVATE))
	f := elftest.Must(elf.NewFile(file))
	load := func(name string) []byte {
		s := f.Section(".debug_" + name)
		if s == nil {
			return nil
		}
		if mmap && s.Flags&elf.SHF_COMPRESSED == 0 {
			return image[s.Offset:][:s.Size]
		}
		// Section.Data would grow its buffer in steps, and need more memory.
		data := make([]byte, s.Size)
		elftest.Must(io.ReadFull(s.Open(), data))
		return data
	}
	d = elftest.Must(dwarf.New(load("abbrev"), nil, nil, load("info"), load("line"), nil, load("ranges"), load("str")))
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		elftest.Must(0, d.AddSection(".debug_"+name, load(name)))
	}
	return d, func() { elftest.Must(0, syscall.Munmap(image)) }
}

// lookupStandard returns the frames of the sorted addresses of one unit.
func lookupStandard(d *dwarf.Data, unit dwarf.Offset, addresses []uint64) [][]Frame {
	r := d.Reader()
	r.Seek(unit)
	lines := elftest.Must(d.LineReader(elftest.Must(r.Next())))
	rows := make([]dwarf.LineEntry, len(addresses))
	for row, next := (dwarf.LineEntry{EndSequence: true}), (dwarf.LineEntry{}); lines.Next(&next) == nil; row = next {
		i, _ := slices.BinarySearch(addresses, row.Address)
		for ; !row.EndSequence && i < len(addresses) && addresses[i] < next.Address; i++ {
			rows[i] = row
		}
	}
	files, origins, functions := lines.Files(), d.Reader(), make(map[dwarf.Offset]Frame)
	frames := make([][]Frame, len(addresses))
	for i, calls := range callsStandard(d, r, addresses) {
		file, line := rows[i].File, int64(rows[i].Line)
		for _, e := range slices.Backward(calls) {
			frame, ok := functions[e.Offset]
			if !ok {
				frame = nameStandard(origins, e)
				functions[e.Offset] = frame
			}
			if frame.Line = int(line); file != nil {
				frame.File = file.Name
			}
			frames[i] = append(frames[i], frame)
			line, _ = e.Val(dwarf.AttrCallLine).(int64)
			if index, ok := e.Val(dwarf.AttrCallFile).(int64); ok {
				file = files[index]
			}
		}
	}
	return frames
}

// callsStandard returns each address's function, and then the calls inlined in it.
func callsStandard(d *dwarf.Data, r *dwarf.Reader, addresses []uint64) [][]*dwarf.Entry {
	calls := make([][]*dwarf.Entry, len(addresses))
	// Once every address has its function, the end of the last one ends the walk.
	for depth, missing, lastDepth := 1, len(addresses), 0; depth > 0; {
		e := elftest.Must(r.Next())
		if e == nil || missing == 0 && depth <= lastDepth {
			break
		}
		enter := e.Tag == dwarf.TagNamespace || e.Tag == dwarf.TagLexDwarfBlock || e.Tag == dwarf.TagModule
		if e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagInlinedSubroutine {
			for _, pcs := range elftest.Must(d.Ranges(e)) {
				for i, _ := slices.BinarySearch(addresses, pcs[0]); i < len(addresses) && addresses[i] < pcs[1]; i++ {
					if (calls[i] == nil) != (e.Tag == dwarf.TagSubprogram) {
						continue
					}
					if calls[i] == nil {
						missing, lastDepth = missing-1, depth
					}
					calls[i], enter = append(calls[i], e), true
				}
			}
		}
		switch {
		case e.Tag == 0:
			depth--
		case enter && e.Children:
			depth++
		default:
			r.SkipChildren()
		}
	}
	return calls
}

func nameStandard(r *dwarf.Reader, e *dwarf.Entry) (frame Frame) {
	for {
		name, _ := e.Val(dwarf.AttrName).(string)
		linkageName, _ := e.Val(dwarf.AttrLinkageName).(string)
		frame.Name, frame.LinkageName = cmp.Or(frame.Name, name), cmp.Or(frame.LinkageName, linkageName)
		origin, ok := cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !ok {
			return frame
		}
		r.Seek(origin)
		e = elftest.Must(r.Next())
	}
}
