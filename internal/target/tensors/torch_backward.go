package tensors

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/target/heap"
)

// A stack has stale pointers, so its edges are weak.
var backwardEdge = heap.Edge{Name: "{running backward pass}", Weak: true}

// stackBytes is how much of a thread's stack is searched, from its top. The engine's frames are the outermost.
const stackBytes = 64 << 10

// addBackwardPasses adds the gradients that are on their way between nodes. Only the engine's threads have them.
func (t *torch) addBackwardPasses(v *heap.Visit) {
	if t.FramesOnly { // Its process runs on, so they would be gone before it ends.
		return
	}
	m := t.through(v.Objects)
	for _, top := range engineStacks(t.PID) {
		isRunning := false
		for at := top - stackBytes; at < top; at += wordSize {
			isRunning = t.addWaitingGradients(v, m, m.Word(at)) || isRunning
		}
		for at := top - stackBytes; isRunning && at < top; at += wordSize {
			t.addTensor(v, m, m.Word(at), backwardEdge)
			t.addTensors(v, m, at)
		}
	}
}

// addWaitingGradients takes a word that may point to the counts of a shared_ptr to a GraphTask. If that is
// a running pass, it adds the gradients for the nodes that wait for more.
func (t *torch) addWaitingGradients(v *heap.Visit, m memory, counts uint64) (isRunning bool) {
	task := counts + 2*wordSize
	if c := m.classOf(counts); c == nil || !strings.HasPrefix(c.name, "std::_Sp_counted_ptr_inplace<torch::autograd::GraphTask,") ||
		m.references(counts) == 0 || m.Byte(task+completedAt) != 0 {
		return false
	}
	entry := m.Word(task + notReadyAt)
	for n := 0; n < maxWaitingNodes && m.classOf(m.Word(entry+wordSize)).is(nodeClass) && m.spend(); n++ {
		t.addTensors(v, m, entry+mapValueAt)
		entry = m.Word(entry)
	}
	return true
}

const maxWaitingNodes = 1 << 16

// addTensors adds the elements of what may be a vector of tensors.
func (t *torch) addTensors(v *heap.Visit, m memory, vector uint64) {
	elements, _ := m.vector(vector, wordSize)
	for at := range elements {
		if !m.classOf(m.Word(at)).is(tensorClass) {
			return
		}
		t.addTensor(v, m, m.Word(at), backwardEdge)
	}
}

// engineStacks returns the top of the stack of each thread of the autograd engine.
func engineStacks(pid uint32) (tops []uint64) {
	names, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/comm", pid))
	for _, path := range names {
		if name, _ := os.ReadFile(path); !strings.HasPrefix(string(name), "pt_autograd") {
			continue
		}
		// The C library keeps a thread's list of robust mutexes just above its stack. Unlike a stack
		// pointer, that address can be had while the thread runs.
		tid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		var head, length uint64
		_, _, errno := unix.Syscall(unix.SYS_GET_ROBUST_LIST, uintptr(tid), uintptr(unsafe.Pointer(&head)), uintptr(unsafe.Pointer(&length)))
		if errno == 0 && head > stackBytes {
			tops = append(tops, head&^(wordSize-1))
		}
	}
	return tops
}
