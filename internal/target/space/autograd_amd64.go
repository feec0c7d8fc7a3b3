package space

import (
	"debug/elf"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// Autograd says where PyTorch's library keeps a thread's position in the autograd graph.
type Autograd struct {
	// NumberAt is the link-time address of the library's number, which the loader fills in.
	NumberAt uint64
	// In the library's thread-local block: how many nodes the thread has made, PyTorch's number for the
	// thread, and the node that it is running backward.
	NodesMade, Thread, Node uint64
	// In a node: the values of NodesMade and Thread when it was made.
	NodeNumber, NodeThread uint8
}

const (
	nodeCounterAccessor = "_ZN2at15sequence_number4peekEv"
	nodeCounter         = "_ZN2at15sequence_number12_GLOBAL__N_112sequence_nr_E"
	threadNumber        = "_ZN2at12_GLOBAL__N_118current_thread_id_E"
	currentNode         = "_ZZNK5torch8autogradL27tls_current_evaluating_nodeMUlvE_clEvE3var"
)

// nodeLayouts goes by the size of a pointer to a node. Nodes got a smaller header when PyTorch
// changed from std::shared_ptr to c10::intrusive_ptr.
var nodeLayouts = map[uint64]struct{ number, thread uint8 }{16: {24, 48}, 8: {16, 40}}

func (m *Module) findAutograd() *Autograd {
	if !m.ELF.MayExport(nodeCounterAccessor) {
		return nil
	}
	accessors, _ := m.ELF.Exports(nodeCounterAccessor)
	if len(accessors) != 1 {
		return nil
	}
	code, _ := m.Code(hooks.Site{Address: accessors[0].Address, Size: accessors[0].Size}, prologue.Window)
	distance, found := prologue.ThreadLocalIndex(code)

	symbols, _ := m.ELF.Symbols(nodeCounter, threadNumber, currentNode)
	variables := map[string]elffile.Symbol{}
	for _, s := range symbols {
		if s.Type == elf.STT_TLS {
			variables[s.Name] = s
		}
	}
	node, known := nodeLayouts[variables[currentNode].Size]
	if !found || !known || variables[nodeCounter].Size != 8 || variables[threadNumber].Size != 8 {
		return nil
	}
	return &Autograd{
		NumberAt:  accessors[0].Address + uint64(distance),
		NodesMade: variables[nodeCounter].Address, Thread: variables[threadNumber].Address, Node: variables[currentNode].Address,
		NodeNumber: node.number, NodeThread: node.thread,
	}
}
