package prologue

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// TailJump reports whether a function only loads registers and jumps to another, and
// if so the distance from its start to the jump's target.
func TailJump(code []byte) (distance int, ok bool) {
	loads := []x86asm.Op{x86asm.NOP, x86asm.MOV, x86asm.LEA, x86asm.XOR}
	inst, ok := decode(code, 0)
	for ok && slices.Contains(loads, inst.Op) {
		inst, ok = decode(code, inst.end())
	}
	distance, direct := inst.target()
	return distance, ok && direct && inst.Op == x86asm.JMP && (distance < 0 || distance >= len(code))
}

// ThreadLocalIndex finds the argument of a function's first call, which it assumes is
// a call to __tls_get_addr. It returns the argument's distance from the function's
// start.
func ThreadLocalIndex(code []byte) (distance int, ok bool) {
	for inst, more := decode(code, 0); more && inst.Op != x86asm.CALL; inst, more = decode(code, inst.end()) {
		if from, isMemory := inst.Args[1].(x86asm.Mem); inst.Op == x86asm.LEA && inst.Args[0] == x86asm.RDI && isMemory && from.Base == x86asm.RIP {
			return inst.end() + int(int32(from.Disp)), true
		}
	}
	return 0, false
}
