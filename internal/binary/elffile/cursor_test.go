package elffile_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

func cursorOn(data []byte, window int) *elffile.Cursor {
	return elffile.NewCursor(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), window)
}

func TestCursorReadsAcrossWindows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Uint64().Draw(t, "number")
		text := rapid.StringMatching("[a-z]{0,40}").Draw(t, "text")
		data := binary.AppendUvarint(nil, number)
		data = append(data, text+"\x00"...)
		data = binary.LittleEndian.AppendUint64(data, number)
		data = append(data, 0xc0, 0xbb, 0x78)

		c := cursorOn(data, rapid.IntRange(1, 20).Draw(t, "window"))
		for range 2 {
			if c.ULEB() != number || c.CString() != text || c.U64() != number || c.SLEB() != -123456 || c.Err() != nil {
				t.Fatalf("misread % x: %v", data, c.Err())
			}
			if c.U8() != 0 || c.Err() == nil {
				t.Fatal("read past the end")
			}
			c.Seek(0)
		}
	})
}

func TestCursorStaysFailed(t *testing.T) {
	for name, fail := range map[string]func(*elffile.Cursor){
		"skip":   func(c *elffile.Cursor) { c.Skip(math.MaxUint64) },
		"bytes":  func(c *elffile.Cursor) { c.Bytes(math.MaxUint64) },
		"string": func(c *elffile.Cursor) { c.CString() },
		"number": func(c *elffile.Cursor) { c.ULEB() },
		"length": func(c *elffile.Cursor) { c.InitialLength() },
	} {
		c := cursorOn(bytes.Repeat([]byte{0xff}, 100), 16)
		fail(c)
		c.Skip(1)
		if c.U8() != 0 || c.Err() == nil {
			t.Errorf("%s: the cursor reads on", name)
		}
	}
}
