package settings

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/vramprof/vramprof/internal/target/space"
)

// The tests with PyTorch cover the layouts of its installed builds. The old ABI is that of pip's wheels before 2.7.
func TestConfigWithTheOldString(t *testing.T) {
	const object, vector, text = 64, 72, 512
	for name, c := range map[string]struct {
		list  string
		words map[uint64]uint64
		found bool
	}{
		"a list":                {"expandable_segments:True", nil, true},
		"an empty list":         {"", nil, true},
		"a flag that disagrees": {"expandable_segments:False", nil, false},
		"another vector":        {"", map[uint64]uint64{vector + 8: 1064}, false},
		"a wrong length":        {"a:1", map[uint64]uint64{text - 24: 2}, false},
		"a huge length":         {"a:1", map[uint64]uint64{text - 24: 1 << 63}, false},
		"a wild pointer":        {"a:1", map[uint64]uint64{vector + 48: 1 << 63}, false},
	} {
		memory := make([]byte, 1024)
		whole := map[uint64]uint64{
			vector: 1000, vector + 8: 1128, vector + 16: 1128, vector + 32: 1, vector + 40: 1, vector + 48: text, text - 24: uint64(len(c.list)),
		}
		for _, words := range []map[uint64]uint64{whole, c.words} {
			for address, word := range words {
				binary.LittleEndian.PutUint64(memory[address:], word)
			}
		}
		copy(memory[text:], c.list)
		state, found := cudaLayout.read(space.Words{ReaderAt: bytes.NewReader(memory)}, object)
		if found != c.found || found && state != (torchState{c.list, true}) {
			t.Errorf("%s: got %+v and %v", name, state, found)
		}
	}
}
