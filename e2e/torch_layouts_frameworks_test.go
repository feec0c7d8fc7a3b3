//go:build frameworks

package e2e

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/tensors"
)

// alteredMemory changes what is read from a process, and never the process.
type alteredMemory struct {
	io.ReaderAt
	alter func(data []byte, address uint64)
}

func (m alteredMemory) ReadAt(data []byte, address int64) (int, error) {
	n, err := m.ReaderAt.ReadAt(data, address)
	m.alter(data[:n], uint64(address))
	return n, err
}

func replacing(old, replacement string) func([]byte, uint64) {
	return func(data []byte, _ uint64) { copy(data, bytes.ReplaceAll(data, []byte(old), []byte(replacement))) }
}

// damaging changes fields of the objects that begin with a pointer into some libraries, as one to a vtable is.
func damaging(libraries []*procfs.ProcMap, seed uint64) func([]byte, uint64) {
	const objectWords, oneIn = 80, 40
	pages := map[uint64]bool{}
	for _, m := range libraries {
		for address := m.StartAddr; address < m.EndAddr; address += 4096 {
			pages[uint64(address)/4096] = true
		}
	}
	inLibrary := func(address uint64) bool { return address>>40 != 0 && pages[address/4096] }
	return func(data []byte, address uint64) {
		if inLibrary(address) {
			return
		}
		random, left := rand.New(rand.NewPCG(seed, address)), 0
		for at := 8; at+8 <= len(data); at += 8 {
			word := binary.LittleEndian.Uint64(data[at:])
			if left--; inLibrary(word) {
				left = objectWords
			} else if left > 0 && random.IntN(oneIn) == 0 {
				neighbour := binary.LittleEndian.Uint64(data[random.IntN(at/8)*8:])
				choices := []uint64{0, 1, word + 8, word + 80<<20, address + uint64(at), neighbour, random.Uint64(), 1<<64 - 1}
				binary.LittleEndian.PutUint64(data[at:], choices[random.IntN(len(choices))])
			}
		}
	}
}

func TestUnknownAndDamagedPyTorch(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		p := j.spawn(j.command(append(j.inEnvironment("torch25", "python"), workload(t, "torch_holders.py"), "--check")...))
		pid, _ := strconv.Atoi(p.awaitOutput(`ready (\d+)\n`)[1])
		target := walkTarget(t, pid)
		walk := func(alter func([]byte, uint64)) (*holders.Heap, error) {
			altered := target
			altered.Memory = alteredMemory{target.Memory, alter}
			return tensors.Read(t.Context(), altered, heap.Options{})
		}
		isRefused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "its build of PyTorch") }

		for name, alter := range map[string]func([]byte, uint64){
			"the tensor's class": replacing("N3c1010TensorImplE", "N3c1010TensorCoreE"),
			"the node's class":   replacing("N5torch8autograd4NodeE", "N5torch8autograd4StepE"),
			"the size of its AutogradMeta": func(data []byte, address uint64) {
				// These instructions pass the sizes without and with a view to operator delete.
				if target.Space.Find(address) != nil {
					replacing("\xbe\xc0\x00\x00\x00", "\xbe\xd8\x00\x00\x00")(data, address)
					replacing("\xbe\x40\x01\x00\x00", "\xbe\x58\x01\x00\x00")(data, address)
				}
			},
		} {
			if _, err := walk(alter); !isRefused(err) {
				t.Errorf("with a change to %s, the walk gives the error %v", name, err)
			}
		}

		process, err := procfs.NewProc(pid)
		must(t, err)
		libraries, err := process.ProcMaps()
		must(t, err)
		libraries = slices.DeleteFunc(libraries, func(m *procfs.ProcMap) bool { return !matches(m.Pathname, `/lib(c10|torch_cpu)\.so`) })
		// The damage depends on the addresses, and about one in seven leaves no tensor. The walk must then say so.
		const wanted, tries = 3, 20
		survived := 0
		for seed := uint64(0); seed < tries && survived < wanted; seed++ {
			switch found, err := walk(damaging(libraries, seed)); {
			case isRefused(err):
			case err != nil:
				t.Errorf("with the damage %d, the walk gives the error %v", seed, err)
			case len(found.Tensors) > 0:
				survived++
			case !found.Partial:
				t.Errorf("with the damage %d, the walk finds no tensor and claims to be whole", seed)
			}
		}
		j.wantEqual("the number of damaged walks that found tensors", survived, wanted)
	})
}
