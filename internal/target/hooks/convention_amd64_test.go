package hooks

import (
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/model/calls"
)

func TestWords(t *testing.T) {
	const rdi, rsi, rdx, rcx, stack, rax = 0, 1, 2, 3, 6, 14
	for _, c := range []struct {
		symbol     string
		stackWords int
		words      map[calls.Field]int
	}{
		{"cuMemMap", 0, map[calls.Field]int{calls.Address: rdi, calls.Size: rsi, calls.Handle: rcx}},
		{"cudaMalloc3D", 3, map[calls.Field]int{calls.Address: rdi, calls.Size: rdi, calls.Width: stack, calls.Height: stack + 1, calls.Depth: stack + 2}},
		{"cudaMalloc3DArray", 3, map[calls.Field]int{calls.Format: rsi, calls.Depth: stack + 2, calls.Flags: rdx}},
		{"cudaMallocMipmappedArray", 3, map[calls.Field]int{calls.Width: stack, calls.Levels: rdx, calls.Flags: rcx}},
		{"cudaIpcOpenMemHandle", 8, map[calls.Field]int{calls.Address: rdi}},
		{"SingleDeviceMemoryPool__mallocP", 0, map[calls.Field]int{calls.Address: rax, calls.Size: rsi}},
	} {
		h := &Table[slices.IndexFunc(Table, func(h calls.Hook) bool {
			return h.Symbol == c.symbol || h.Library.IsFramework() && strings.Contains(h.Symbol, c.symbol)
		})]
		if h.StackWords() != c.stackWords {
			t.Errorf("%s has %d words on the stack, want %d", c.symbol, h.StackWords(), c.stackWords)
		}
		for field, want := range c.words {
			if got := h.Word(h.Operands[field]); got != want {
				t.Errorf("%s: field %d is in word %d, want %d", c.symbol, field, got, want)
			}
		}
	}
}

// A later parameter would be on the stack, where only structures and the parameters of Params are looked for.
func TestOperandsAreWithinReach(t *testing.T) {
	for _, h := range Table {
		for field, o := range h.Operands {
			limit := 6 // the registers for arguments
			if h.Params > 0 || h.ByValue.Bytes > 0 && o.Param == h.ByValue.Param {
				limit += h.StackWords()
			}
			if o.Param != calls.Result && h.Word(o) >= limit {
				t.Errorf("%s: field %d is in word %d", h.Symbol, field, h.Word(o))
			}
		}
	}
}
