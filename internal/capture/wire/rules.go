package wire

// #include "wire.h"
import "C"

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/vramprof/vramprof/internal/binary/unwind"
)

// RuleCacheBytes is the size of the memory behind a RuleCache.
const RuleCacheBytes = C.sizeof_struct_cache

// RuleCache holds the unwind rules that traced threads walk their stacks with.
type RuleCache struct {
	mu      sync.Mutex
	shared  *C.struct_cache
	used    map[uint32]map[*C.struct_rule_entry]struct{} // by process
	stacks  map[uint32]map[uint64]struct{}               // their keys, by process
	facts   factTable
	evicted int
}

// NewRuleCache uses zeroed memory that the traced threads can read.
func NewRuleCache(memory []byte) *RuleCache {
	return &RuleCache{
		shared: (*C.struct_cache)(unsafe.Pointer(&memory[:RuleCacheBytes][0])),
		used:   map[uint32]map[*C.struct_rule_entry]struct{}{},
		stacks: map[uint32]map[uint64]struct{}{},
	}
}

// Store publishes the rule for one address of one process.
func (c *RuleCache) Store(pid uint32, pc uint64, rule unwind.Rule) { c.store(pid, pc, pack(rule)) }

// StoreStack lets a process send a stack's digest instead of its frames.
func (c *RuleCache) StoreStack(pid uint32, digest uint64) {
	key := uint64(C.stack_key(C.u32(pid), C.u64(digest)))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stacks[pid] == nil {
		c.stacks[pid] = map[uint64]struct{}{}
	}
	c.stacks[pid][key] = struct{}{}
	if !c.replaceStack(key, key, key) && !c.replaceStack(key, 0, key) {
		c.evicted++
		c.stackWays(key)[c.evicted%C.STACK_WAYS].Store(key)
	}
}

func (c *RuleCache) stackWays(key uint64) *[C.STACK_WAYS]atomic.Uint64 {
	return (*[C.STACK_WAYS]atomic.Uint64)(unsafe.Pointer(&c.shared.stack_keys[key%C.STACK_SETS]))
}

// replaceStack looks in the set of a key.
func (c *RuleCache) replaceStack(key, old, with uint64) bool {
	for i := range C.STACK_WAYS {
		if c.stackWays(key)[i].CompareAndSwap(old, with) {
			return true
		}
	}
	return false
}

func (c *RuleCache) store(pid uint32, pc uint64, packed C.struct_rule) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.slot(pid, pc)
	delete(c.used[uint32(entry.pid)], entry)
	if c.used[pid] == nil {
		c.used[pid] = map[*C.struct_rule_entry]struct{}{}
	}
	c.used[pid][entry] = struct{}{}
	// Rewriting an entry would make a thread that is reading it miss.
	if uint32(entry.pid) != pid || uint64(entry.pc) != pc || entry.rule != packed {
		write(entry, pid, pc, packed)
	}
}

// Forget drops a process's rules, once the code that they describe may be gone.
func (c *RuleCache) Forget(pid uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for entry := range c.used[pid] {
		write(entry, 0, 0, C.struct_rule{})
	}
	for key := range c.stacks[pid] {
		c.replaceStack(key, key, 0)
	}
	delete(c.used, pid)
	delete(c.stacks, pid)
	c.withdraw()
}

// withdraw makes walkers drop their own copies of rules.
func (c *RuleCache) withdraw() { atomic.AddUint32((*uint32)(unsafe.Pointer(&c.shared.epoch)), 1) }

// ForgetRule makes the next walk that meets an address ask for its rule.
func (c *RuleCache) ForgetRule(pid uint32, pc uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.slot(pid, pc); uint32(entry.pid) == pid && uint64(entry.pc) == pc {
		write(entry, 0, 0, C.struct_rule{})
		delete(c.used[pid], entry)
	}
	c.withdraw()
}

func (c *RuleCache) slot(pid uint32, pc uint64) *C.struct_rule_entry {
	ways := &c.shared.sets[C.rule_set_index(C.u32(pid), C.u64(pc))].ways
	var free *C.struct_rule_entry
	for i := range ways {
		if uint32(ways[i].pid) == pid && uint64(ways[i].pc) == pc {
			return &ways[i]
		}
		if ways[i].pid == 0 && free == nil {
			free = &ways[i]
		}
	}
	if free != nil {
		return free
	}
	c.evicted++
	return &ways[c.evicted%len(ways)]
}

func write(entry *C.struct_rule_entry, pid uint32, pc uint64, rule C.struct_rule) {
	version := (*uint32)(unsafe.Pointer(&entry.version))
	atomic.AddUint32(version, 1)
	entry.pid, entry.pc, entry.rule = C.u32(pid), C.u64(pc), rule
	atomic.AddUint32(version, 1)
}
