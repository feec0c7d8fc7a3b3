package unwind

import "math"

// Base says what an offset counts from. Each architecture lists its own.
type Base uint8

// Slot says that the caller's value of a register is in memory at Base+Offset.
type Slot struct {
	Base   Base
	Offset int32
}

// Kind says what sort of frame a rule leaves.
type Kind uint8

// The walkers in C use the same numbers.
const (
	Unknown   Kind = iota // no usable rule, so the stack is truncated
	Call                  // an ordinary frame
	Signal                // a signal trampoline: the next pc is not a return address
	Outermost             // the true end of a stack
)

// restoresSPFromCFA is false for code that switches stacks, such as longjmp.
func (r *row) restoresSPFromCFA() bool {
	sp := r.registers[regSP]
	return sp.how == unchanged ||
		sp.how == computed && (sp.value == r.cfa || sp.value == term{origin: fromCFA})
}

func (l location) slot() Slot {
	if l.how == unchanged {
		return Slot{}
	}
	if l.how != computed || !l.value.loaded {
		return Slot{Base: Lost}
	}
	return l.value.slot()
}

// slot gives the term's origin and offset, or Lost if a walk could not follow them.
func (t term) slot() Slot {
	switch {
	case t.offset < math.MinInt32 || t.offset > math.MaxInt32:
	case t.origin == fromCFA:
		return Slot{CFA, int32(t.offset)}
	case t.origin == fromRegister && t.register < registerCount && trackedRegisters[t.register] != Unchanged:
		return Slot{trackedRegisters[t.register], int32(t.offset)}
	}
	return Slot{Base: Lost}
}
