package wire

// #include "python_wire.h"
import "C"

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/vramprof/vramprof/internal/target/modules"
)

// IsModuleKey reports whether a thread asks for the name of the module that it is running.
func IsModuleKey(key uint64) bool { return key&C.PYTHON_MODULE_KEY == C.PYTHON_MODULE_KEY }

// factRow is a struct fact_row without its serial. Rows with the same contents are stored once.
type factRow struct {
	previous uint32
	facts    [C.ROW_FACTS]uint64
}

// factTable fills the rows in turn, and then starts again at the first.
type factTable struct {
	serials map[factRow]uint32
	rows    []factRow // by place
	last    uint32    // the newest serial
}

// StoreModule publishes the number of a module, with the facts that must hold for it to be right.
// If there are too many, or they cannot be written, the module gets no number.
func (c *RuleCache) StoreModule(pid uint32, key uint64, number uint32, facts []modules.Fact) {
	answer := C.struct_python_module{number: C.u32(number)}
	if len(facts) > C.MAX_FACT_ROWS*C.ROW_FACTS || slices.ContainsFunc(facts, doesNotFit) {
		answer.number, facts = 0, nil
	}
	c.mu.Lock()
	for part := range slices.Chunk(facts, C.ROW_FACTS) {
		row := factRow{previous: uint32(answer.last_row)}
		for i, fact := range part {
			row.facts[i] = fact.Address/8<<C.FACT_ADDRESS_SHIFT | uint64(C.fact_hash(C.u64(fact.Value)))
			if fact.MayBeFreed {
				row.facts[i] |= C.FACT_MAY_BE_FREED
			}
			answer.digest = C.fact_digest(answer.digest, C.u64(fact.Value))
		}
		answer.last_row = C.u32(c.storeRow(row))
	}
	c.mu.Unlock()
	c.store(pid, key, *(*C.struct_rule)(unsafe.Pointer(&answer)))
}

func doesNotFit(f modules.Fact) bool {
	return f.Address == 0 || f.Address%8 != 0 || f.Address/8>>(64-C.FACT_ADDRESS_SHIFT) != 0
}

// storeRow returns the row's serial.
func (c *RuleCache) storeRow(row factRow) uint32 {
	t := &c.facts
	// A row that is about to be replaced would not last until the thread has read it.
	if serial, known := t.serials[row]; known && t.last-serial < C.FACT_ROWS-C.FACT_ROWS/16 {
		return serial
	}
	if t.serials == nil {
		t.serials, t.rows = map[factRow]uint32{}, make([]factRow, C.FACT_ROWS)
	}
	t.last = max(t.last+1, 1)
	place := t.last % C.FACT_ROWS
	if old := t.rows[place]; t.serials[old]%C.FACT_ROWS == place {
		delete(t.serials, old)
	}
	t.rows[place], t.serials[row] = row, t.last

	shared := &c.shared.facts[place]
	serial := (*atomic.Uint32)(unsafe.Pointer(&shared.serial))
	serial.Store(0)
	shared.previous, shared.facts = C.u32(row.previous), *(*[C.ROW_FACTS]C.u64)(unsafe.Pointer(&row.facts))
	serial.Store(t.last)
	return t.last
}

// ForgetModules makes a process ask for the names of its modules again.
func (c *RuleCache) ForgetModules(pid uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for entry := range c.used[pid] {
		if IsModuleKey(uint64(entry.pc)) {
			write(entry, 0, 0, C.struct_rule{})
			delete(c.used[pid], entry)
		}
	}
}
