package unwind

import "math"

// Base says what an offset counts from.
type Base uint8

// The walkers in C use the same numbers.
const (
	Unchanged Base = iota // the caller's value is the same as this frame's
	CFA                   // the canonical frame address, which is the caller's rsp
	SP                    // rsp in the frame being left
	BP                    // rbp in the frame being left
	BX                    // rbx in the frame being left
	Lost                  // the value cannot be recovered, which matters only if a later rule needs it
)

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

// Rule says how to leave a frame. Unknown and Outermost rules have only a Kind.
type Rule struct {
	Kind Kind
	// CFA has the Base SP, BP or BX. The CFA is Base+Offset itself or, if
	// Indirect is set, is loaded from there.
	CFA      Slot
	Indirect bool
	// Return is always in memory: its Base is neither Unchanged nor Lost.
	Return, BP, BX Slot
}

// FramePointer is the rule for code that keeps frame pointers.
var FramePointer = Rule{
	Kind:   Call,
	CFA:    Slot{BP, 16},
	Return: Slot{CFA, -8},
	BP:     Slot{CFA, -16},
	BX:     Slot{Base: Lost},
}

// DWARF's numbers for the registers, from the System V ABI.
const (
	regBX = 3
	regBP = 6
	regSP = 7
	regPC = 16 // also the column of the return address

	registerCount = regPC + 1
)

// rule reduces a row of the CFI table to the registers that a walk tracks.
func (r *row) rule(signal bool) Rule {
	if r.registers[regPC].how == undefined {
		return Rule{Kind: Outermost}
	}
	rule := Rule{
		Kind:     Call,
		CFA:      r.cfa.slot(),
		Indirect: r.cfa.loaded,
		Return:   r.registers[regPC].slot(),
		BP:       r.registers[regBP].slot(),
		BX:       r.registers[regBX].slot(),
	}
	if signal {
		rule.Kind = Signal
	}
	if rule.CFA.Base == Lost || rule.CFA.Base == CFA || !r.restoresSPFromCFA() ||
		rule.Return.Base == Lost || rule.Return.Base == Unchanged {
		return Rule{}
	}
	return rule
}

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
	base := Lost
	switch {
	case t.offset < math.MinInt32 || t.offset > math.MaxInt32:
	case t.origin == fromCFA:
		base = CFA
	case t.origin != fromRegister:
	case t.register == regSP:
		base = SP
	case t.register == regBP:
		base = BP
	case t.register == regBX:
		base = BX
	}
	if base == Lost {
		return Slot{Base: Lost}
	}
	return Slot{base, int32(t.offset)}
}
