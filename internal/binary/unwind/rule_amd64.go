package unwind

// The walkers in C use the same numbers.
const (
	Unchanged Base = iota // the caller's value is the same as this frame's
	CFA                   // the canonical frame address, which is the caller's rsp
	SP                    // rsp in the frame being left
	BP                    // rbp in the frame being left
	BX                    // rbx in the frame being left
	Lost                  // the value cannot be recovered, which matters only if a later rule needs it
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
	regPC = 16

	regReturn     = regPC // the column of the return address
	registerCount = regPC + 1
)

// trackedRegisters gives the Base of each register that a walk keeps track of.
var trackedRegisters = [registerCount]Base{regSP: SP, regBP: BP, regBX: BX}

// rule reduces a row of the CFI table to the registers that a walk tracks.
func (r *row) rule(signal bool) Rule {
	if r.registers[regReturn].how == undefined {
		return Rule{Kind: Outermost}
	}
	rule := Rule{
		Kind:     Call,
		CFA:      r.cfa.slot(),
		Indirect: r.cfa.loaded,
		Return:   r.registers[regReturn].slot(),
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
