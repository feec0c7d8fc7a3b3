package prologue

import (
	"bytes"
	"encoding/binary"
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

// Branches returns where a function may call or jump to, as distances from its start.
// slots are the pointers that it branches through. Every offset is tried, since the
// decoder does not know all instructions, so a few of the results are not real
// branches.
func Branches(code []byte) (targets, slots []int) {
	for offset, b := range code {
		const call, jump = 0xe8, 0xe9
		if (b == call || b == jump) && offset+5 <= len(code) {
			targets = append(targets, offset+5+distanceAt(code[offset+1:]))
		} else if slot, ok := slotOf(code, offset); ok {
			slots = append(slots, slot)
		}
	}
	return targets, slots
}

// ConditionalJumps yields the offset and the target of each conditional jump that
// can reach another function. As with Branches, a few of them are not real.
func ConditionalJumps(code []byte) iter.Seq2[int, int] {
	return func(yield func(offset, target int) bool) {
		const size = 6 // 0f 8x, and a distance of 32 bits
		for i := 0; i+size <= len(code); i++ {
			if code[i] == 0x0f && code[i+1]&0xf0 == 0x80 && !yield(i, i+size+distanceAt(code[i+2:])) {
				return
			}
		}
	}
}

func distanceAt(code []byte) int { return int(int32(binary.LittleEndian.Uint32(code))) }

// PLTEntryBytes is how much code StubSlot needs.
const PLTEntryBytes = 16

// StubSlot returns the distance to the pointer that a stub of the PLT jumps through.
func StubSlot(code []byte) (distance int, ok bool) {
	offset := 0
	if bytes.HasPrefix(code, endbr64) {
		offset = len(endbr64)
	}
	return slotOf(code, offset)
}

func slotOf(code []byte, offset int) (distance int, ok bool) {
	inst, ok := decode(code, offset)
	through, isMemory := inst.Args[0].(x86asm.Mem)
	isBranch := inst.Op == x86asm.CALL || inst.Op == x86asm.JMP
	return inst.end() + int(int32(through.Disp)), ok && isBranch && isMemory && through.Base == x86asm.RIP
}

// LoadsMember reports whether a function loads the word at an offset from its first argument.
func LoadsMember(code []byte, offset int) bool { return usesMember(code, x86asm.MOV, 1, offset) }

// SubtractsFromMember reports whether a function subtracts from the word at an offset from its first argument.
func SubtractsFromMember(code []byte, offset int) bool {
	return usesMember(code, x86asm.SUB, 0, offset)
}

// LoadsByte reports whether a function loads the byte at an offset from any register.
func LoadsByte(code []byte, offset int) bool {
	for inst, more := decode(code, 0); more; inst, more = decode(code, inst.end()) {
		if from, isMemory := inst.Args[1].(x86asm.Mem); inst.Op == x86asm.MOVZX && inst.MemBytes == 1 && isMemory && from.Disp == int64(offset) {
			return true
		}
	}
	return false
}

// AddressesTaken returns the addresses that a function computes from its own, as distances from its start.
func AddressesTaken(code []byte) (distances []int) {
	for inst, more := decode(code, 0); more; inst, more = decode(code, inst.end()) {
		if from, isMemory := inst.Args[1].(x86asm.Mem); inst.Op == x86asm.LEA && isMemory && from.Base == x86asm.RIP {
			distances = append(distances, inst.end()+int(int32(from.Disp)))
		}
	}
	return distances
}

func usesMember(code []byte, op x86asm.Op, operand, offset int) bool {
	for inst, more := decode(code, 0); more; inst, more = decode(code, inst.end()) {
		if inst.Op == op && inst.MemBytes == 8 && inst.Args[operand] == (x86asm.Mem{Base: x86asm.RDI, Disp: int64(offset)}) {
			return true
		}
	}
	return false
}
