package wire

// #include "wire.h"
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/vramprof/vramprof/internal/model/calls"
)

func (c *RuleCache) pauses() *[C.PAUSES]atomic.Uint32 {
	return (*[C.PAUSES]atomic.Uint32)(unsafe.Pointer(&c.shared.pauses))
}

// PauseReadings tells a process not to wait for NVML at calls of one kind. Even a refused wait costs a round
// trip, which a loop of failing calls would pay each time. Two processes can hash to the same word, and one
// then misses a reading.
func (c *RuleCache) PauseReadings(pid uint32, op calls.Op) {
	c.pauses()[C.pause_index(C.u32(pid), C.u8(op))].Store(1)
}

// ResumeReadings ends every pause. A source calls it at each poll.
func (c *RuleCache) ResumeReadings() {
	for i := range C.PAUSES {
		if word := &c.pauses()[i]; word.Load() != 0 {
			word.Store(0)
		}
	}
}
