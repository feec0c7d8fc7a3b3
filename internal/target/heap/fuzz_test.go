package heap

import (
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzWalk damages the heap of a real program. Each five bytes of the input choose an object, a word in or
// behind it, and a new value for that word.
func FuzzWalk(f *testing.F) {
	f.Setenv("PYTHONHASHSEED", "0")
	p := start(f, systemPython(f), "kinds.py")
	limits := budget{nodes: 100_000, edges: 400_000, objects: 100_000, width: 100_000, items: 1_000_000}
	w := walk(f, p, limits)
	s := w.source
	// Damage matters most on the paths to tensors.
	n := w.name(f.Context(), s)
	var objects []uint64
	for i := range w.nodes.length {
		if node := w.nodes.at(i); n.placed[i] != 0 && node.address != 0 && n.place(i).prefix.part != ellipsis {
			objects = append(objects, node.address)
		}
	}
	objects = append(objects, p.Python.Runtime+uint64(p.Python.Interpreters), s.interpreter.Modules)

	random := rand.NewChaCha8([32]byte{})
	for size := range 30 {
		seed := make([]byte, 5*size*size)
		_, _ = random.Read(seed)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		damage := map[uint64]uint64{}
		for ; len(input) >= 5; input = input[5:] {
			at := objects[int(binary.LittleEndian.Uint16(input))%len(objects)]
			for range input[2] >> 6 { // go into a table, a class or a code object
				if next := s.objects.Word(at + 8*uint64(input[3]%8)); next%8 == 0 && s.objects.Word(next) != 0 {
					at = next
				}
			}
			at += 8*uint64(input[2]%64%(8+input[3]%56)) - 32
			old, number := s.objects.Word(at), uint64(input[4])
			damage[at] = []uint64{
				0, number, 1 << (number % 64), -number, old + 8*number, old ^ 1<<(number%64), at, objects[number%uint64(len(objects))],
			}[input[3]>>5]
		}
		damaged := p.Process
		damaged.Memory = readerFunc(func(data []byte, address int64) (int, error) {
			n, err := s.objects.ReadAt(data, address)
			for at, value := range damage {
				if offset := at - uint64(address); offset < uint64(n) && offset+8 <= uint64(n) {
					binary.LittleEndian.PutUint64(data[offset:], value)
				}
			}
			return n, err
		})
		heap, err := read(t.Context(), damaged, Options{Running: len(damage)%2 == 1}, limits, []Framework{standIn})
		if err != nil {
			return
		}
		seen := map[uint64]bool{}
		for _, tensor := range heap.Tensors {
			path, parts := tensor.Path.String(), len(tensor.Path.Parts())
			if seen[tensor.Address] || tensor.Bytes <= 0 || path == "" || parts > maxDepth || tensor.FreedBy>>parts != 0 ||
				!utf8.ValidString(path) || strings.ContainsAny(path, "@\n") || strings.Contains(path, "alice") {
				t.Errorf("got %+v", tensor)
			}
			seen[tensor.Address] = true
		}
	})
}
