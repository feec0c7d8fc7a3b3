package cpython

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/vramprof/vramprof/internal/target/space"
)

// image returns memory that holds a code object at address 0.
func image(l *Layout) []byte {
	const types, name, table, size = 256, 512, 640, 704
	memory := make([]byte, size)
	for address, value := range map[int]uint64{
		objectType: types, int(l.ShownName()): name, int(l.File): name, int(l.LineTable): table,
		types + typeBasicSize: uint64(l.CodeSize), types + typeFlags: typeIsBytes | typeIsString,
		name + objectType: types, name + objectSize: 1, name + int(l.ASCIIText): 'f',
		name + stringState: 1<<stateKindShift | stateCompact | stateASCII,
		table + objectType: types, table + objectSize: 2, table + bytesData: 0x02e8,
	} {
		binary.LittleEndian.PutUint64(memory[address:], value)
	}
	return memory
}

func FuzzReadCode(f *testing.F) {
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		memory := image(layouts[minor])
		if c, err := readCode(bytes.NewReader(memory), layouts[minor], 0); err != nil || c.name != "f" {
			f.Fatalf("the seed for 3.%d gives %+v, %v", minor, c, err)
		}
		f.Add(memory, uint8(minor-oldestMinor), uint32(layouts[minor].CodeSize))
	}
	f.Fuzz(func(t *testing.T, memory []byte, version uint8, position uint32) {
		c, err := readCode(bytes.NewReader(memory), layouts[oldestMinor+int(version)%len(layouts)], 0)
		if err != nil {
			return
		}
		frame, _ := c.at(position & FarPosition)
		for _, text := range []string{frame.Function, frame.File} {
			if !utf8.ValidString(text) || utf8.RuneCountInString(text) > maxNameRunes {
				t.Errorf("the name %q cannot go in a profile", text)
			}
		}
		if frame.Line < 0 || frame.StartLine < 0 {
			t.Errorf("a line is negative: %+v", frame)
		}
	})
}

// FuzzMerge takes two bytes for each frame. All code objects have the one line table.
func FuzzMerge(f *testing.F) {
	f.Add([]byte{1, 0, 2, 3, 3, 1}, []byte{0, 1, 0, 1}, "\xe8\x02\x80\x00\xf0\x41\x01", uint8(0))
	f.Add([]byte{1, 9}, []byte{0}, "\x02\x01\x04\x80", uint8(0xff))
	f.Fuzz(func(t *testing.T, python, native []byte, table string, flags uint8) {
		layout := layouts[oldestMinor+int(flags>>2)%len(layouts)]
		p := Process{codes: slices.Repeat([]code{{layout: layout, name: "f", firstLine: 1, lineTable: table}}, 3)}
		stack := Stack{PythonTruncated: flags&1 != 0, NativeTruncated: flags&2 != 0}
		for ; len(python) >= 2; python = python[2:] {
			stack.Python = append(stack.Python, Frame{uint32(python[0] % 5), uint32(layout.CodeSize) + uint32(python[1]), python[1]&1 != 0})
		}
		for _, b := range native {
			stack.Native = append(stack.Native, Native{uint64(b), b&1 != 0})
		}
		merged, _ := p.Merge(&space.Space{}, stack)
		if len(merged) > len(stack.Python)+len(stack.Native) || slices.ContainsFunc(merged, func(e Entry) bool { return e.Python != nil && e.Python.Line < 0 }) {
			t.Errorf("%+v gives %+v", stack, merged)
		}
	})
}

func TestCodeObjectsDoNotPileUp(t *testing.T) {
	layout := layouts[newestMinor]
	p := Process{interpreter: &interpreter{layout: layout}, codeBytes: maxCodeBytes - 1}
	first, second := image(layout), image(layout)
	second[layout.FirstLine]++
	var numbers []uint32
	for _, memory := range [][]byte{first, second, first} {
		numbers = append(numbers, p.Learn(bytes.NewReader(memory), 0, "", strings.Clone))
	}
	if !slices.Equal(numbers, []uint32{1, 0, 1}) || !strings.Contains(p.Note(), errTooMuchCode.Error()) {
		t.Errorf("the numbers are %v, with the note %q", numbers, p.Note())
	}
}
