package pclntab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const text = 0x1000

func pack(fields ...any) (data []byte) {
	for _, field := range fields {
		data, _ = binary.Append(data, binary.LittleEndian, field)
	}
	return data
}

// program wraps a table in the least that makes a Go program, since a real one
// is too large to fuzz. Addresses are offsets in the file.
func program(table []byte) []byte {
	const names = "\x00.shstrtab\x00.go.module\x00.gopclntab\x00"
	const segmentAt, sectionsAt, namesAt, moduleAt = 64, 64 + 56, 64 + 56 + 4*64, 64 + 56 + 4*64 + uint64(len(names))
	const tableAt = moduleAt + moduleTableEnd + 8
	end := tableAt + uint64(len(table))
	section := func(name uint32, kind elf.SectionType, at, end uint64) elf.Section64 {
		return elf.Section64{Name: name, Type: uint32(kind), Addr: at, Off: at, Size: end - at}
	}
	var module [moduleTableEnd/8 + 1]uint64
	module[moduleText/8], module[moduleFuncData/8], module[moduleTableEnd/8] = text, tableAt+8, end
	return pack(
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(elffile.Machine), Version: 1,
			Phoff: segmentAt, Shoff: sectionsAt, Ehsize: 64, Phentsize: 56, Phnum: 1, Shentsize: 64, Shnum: 4, Shstrndx: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R), Filesz: end, Memsz: end},
		elf.Section64{}, section(1, elf.SHT_STRTAB, namesAt, moduleAt),
		section(11, elf.SHT_PROGBITS, moduleAt, tableAt), section(22, elf.SHT_PROGBITS, tableAt, end),
		[]byte(names), module, table,
	)
}

func FuzzTable(f *testing.F) {
	// One function of 16 bytes, whose second half is inlined from itself.
	seed := pack(
		header{Magic: magic120, Quantum: 1, PointerSize: 8, Funcs: 1, Names: 72, Files: 72, Units: 76, Values: 80, Index: 92},
		[]byte("f\x00\x00\x00"), uint32(0), []byte{0, 2, 16, 0, 0, 8, 2, 8, 0, 0, 0, 0},
		[]uint32{0, 12, 16},
		[]uint32{0, 0, 0, 0, 0, 1, 1, 3, 0, 7, 4 << 24}, []uint32{0, 0, 4}, []uint32{0, 0, 0, 176 - 8},
		[]uint32{0, 0, 0, 9},
	)
	fn, _ := New(elftest.Load(f, program(seed))).Func(text + 9)
	if frames := fn.Frames(text + 9); len(frames) != 2 || frames[0].StartLine != 9 || frames[1] != (stacks.Frame{Function: "f", SystemName: "f", File: "f", StartLine: 7}) {
		f.Fatalf("the seed gives %+v", frames)
	}
	f.Add(seed, uint64(9))
	f.Fuzz(func(t *testing.T, table []byte, offset uint64) {
		image := program(table)
		file, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
		if err != nil {
			t.Fatal(err)
		}
		if fn, ok := New(file).Func(text + offset); ok {
			frames := fn.Frames(text + offset)
			for _, frame := range frames {
				if len(frames) > maxInlineDepth+1 || frame.Line < 0 || len(frame.Function) > len(table) {
					t.Fatalf("got %+v", frames)
				}
			}
		}
	})
}
