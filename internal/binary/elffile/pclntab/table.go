// Package pclntab reads the table of functions and lines that the Go linker
// leaves in every program, stripped or not, from Go 1.18 on.
//
// It exists because debug/gosym does not report inlined calls, or the line that a
// function starts at. To open vramprof itself and look up 1,000 addresses, both
// take about 13 ms of CPU time; this package needs 4 MiB and debug/gosym 13 MiB.
// The figures are from "BENCH_FILE=path go test -bench Against" on an AMD EPYC.
//
// The layouts are those of the runtime's pcHeader, moduledata and _func.
package pclntab

import (
	"encoding/binary"
	"io"
	"math"
	"sort"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	magic118 = 0xfffffff0
	magic120 = 0xfffffff1

	// Offsets in moduledata.
	moduleText     = 176
	moduleFuncData = 320
	moduleTableEnd = 328
)

type header struct {
	Magic                uint32
	_                    [2]byte
	Quantum, PointerSize uint8 // Quantum is the size of the shortest instruction
	Funcs, _             uint64
	Text                 uint64 // zero from Go 1.26 on
	// Offsets of the parts, from the header.
	Names, Units, Files, Values, Index uint64
}

// Table is the function table of one program. It is safe for concurrent use.
type Table struct {
	file     *elffile.File
	data     *io.SectionReader
	header   header
	text     uint64 // functions' entries count from here
	size     uint64 // of the text
	funcData uint64 // address of go:func.*, or 0 if it is not known
}

// New returns the file's table, or nil if it has none that can be read.
func New(f *elffile.File) *Table {
	section, ok := f.Section(".gopclntab")
	if !ok {
		if section, ok = f.Section(".data.rel.ro.gopclntab"); !ok {
			return nil
		}
	}
	t := &Table{file: f, data: section.Data}
	h := &t.header
	if _, err := binary.Decode(t.cursor(0).Bytes(uint64(binary.Size(h))), binary.LittleEndian, h); err != nil {
		return nil
	}
	if h.Magic != magic118 && h.Magic != magic120 || h.Quantum == 0 || h.PointerSize != 8 || h.Funcs > math.MaxInt32 {
		return nil
	}
	if module, ok := f.Section(".go.module"); ok {
		t.text = f.Pointer(module.Address + moduleText)
		// A later Go may reorder these fields, so check that both values are plausible.
		end := f.Pointer(module.Address + moduleTableEnd)
		if data := f.Pointer(module.Address + moduleFuncData); section.Address < data && data < end &&
			end <= section.Address+section.Size {
			t.funcData = data
		}
	} else {
		const textField = 24
		t.text = f.Pointer(section.Address + textField)
	}
	if t.text == 0 {
		return nil
	}
	t.size = t.cursor(h.Index + 8*h.Funcs).Uint(4)
	return t
}

// KnowsInlining says whether Func.Frames includes inlined calls. It does from
// Go 1.26 on, where their table can be found without symbols.
func (t *Table) KnowsInlining() bool { return t.funcData != 0 }

func (t *Table) cursor(offset uint64) *elffile.Cursor {
	c := elffile.NewCursor(t.data, elffile.SmallWindow)
	c.Seek(offset)
	return c
}

// Func is one Go function.
type Func struct {
	Name string

	table        *Table
	entry        uint64
	files, lines uint64 // offsets of value tables
	inlineIndex  uint64 // likewise, or 0
	inlineTree   uint64 // an address
	unit         uint64
	startLine    int
}

// Func returns the function that holds a link-time address. A nil Table has none.
func (t *Table) Func(address uint64) (Func, bool) {
	if t == nil || address < t.text || address-t.text >= t.size {
		return Func{}, false
	}
	h := &t.header
	c := t.cursor(0)
	i := sort.Search(int(h.Funcs), func(i int) bool {
		c.Seek(h.Index + 8*uint64(i))
		return t.text+c.Uint(4) > address
	}) - 1
	if i < 0 {
		return Func{}, false
	}
	c.Seek(h.Index + 8*uint64(i) + 4)
	c.Seek(h.Index + c.Uint(4))
	fn := t.readFunc(c)
	return fn, c.Err() == nil
}

func (t *Table) readFunc(c *elffile.Cursor) Func {
	const (
		pcdataInlineIndex  = 2
		funcdataInlineTree = 3
	)
	fn := Func{table: t, entry: t.text + c.Uint(4)}
	fn.Name = t.name(c.Uint(4))
	c.Skip(12) // args, deferreturn, pcsp
	fn.files, fn.lines = c.Uint(4), c.Uint(4)
	pcdata := c.Uint(4)
	fn.unit = c.Uint(4)
	if t.header.Magic == magic120 {
		fn.startLine = int(c.U32())
	}
	c.Skip(3) // funcID, flag, padding
	funcdata := c.U8()
	if !t.KnowsInlining() || pcdata <= pcdataInlineIndex || funcdata <= funcdataInlineTree {
		return fn
	}
	tables := c.Offset()
	c.Skip(4 * pcdataInlineIndex)
	index := c.Uint(4)
	c.Seek(tables + 4*pcdata + 4*funcdataInlineTree)
	if tree := c.Uint(4); tree != math.MaxUint32 {
		fn.inlineIndex, fn.inlineTree = index, t.funcData+tree
	}
	return fn
}

func (t *Table) name(offset uint64) string {
	return t.cursor(t.header.Names + offset).CString()
}
