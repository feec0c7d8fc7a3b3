package prologue

import (
	"bytes"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// Window is how many bytes from a function's start the planner looks at.
const Window = 4096

var (
	endbr64        = []byte{0xf3, 0x0f, 0x1e, 0xfa}
	vectorPrefixes = []byte{0xc4, 0xc5, 0x62}
)

type instruction struct {
	x86asm.Inst
	offset int
}

func (i instruction) end() int { return i.offset + i.Len }

// target returns the offset that a direct branch leads to.
func (i instruction) target() (offset int, ok bool) {
	distance, ok := i.Args[0].(x86asm.Rel)
	return i.end() + int(distance), ok
}

func decode(code []byte, offset int) (instruction, bool) {
	if offset < 0 || offset >= len(code) {
		return instruction{}, false
	}
	if bytes.HasPrefix(code[offset:], endbr64) {
		return instruction{x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, offset}, true
	}
	// The decoder knows few vector instructions, and gets the length of others wrong.
	if slices.Contains(vectorPrefixes, code[offset]) {
		return instruction{}, false
	}
	inst, err := x86asm.Decode(code[offset:], 64)
	return instruction{inst, offset}, err == nil && inst.Op != 0
}

// ProbeOffset returns where in a function a uprobe belongs. The kernel emulates a
// push, and takes three times as long for any other instruction. So the probe goes on
// the first push if arguments and stack are still untouched there, and every call that
// can succeed gets that far.
func ProbeOffset(code []byte) int {
	for inst, ok := decode(code, 0); ok; inst, ok = decode(code, inst.end()) {
		switch inst.Op {
		case x86asm.PUSH:
			if _, isRegister := inst.Args[0].(x86asm.Reg); isRegister {
				return inst.offset
			}
			return 0
		case x86asm.NOP, x86asm.CMP, x86asm.TEST:
		case x86asm.JE, x86asm.JNE:
			if target, _ := inst.target(); !onlyReturnsError(code, target) {
				return 0
			}
		default:
			return 0
		}
	}
	return 0
}

// onlyReturnsError reports whether the code at offset does nothing but return an
// error, as a driver does once it has shut down.
func onlyReturnsError(code []byte, offset int) bool {
	mov, ok := decode(code, offset)
	if !ok || mov.Op != x86asm.MOV || mov.Args[0] != x86asm.EAX {
		return false
	}
	result, isConstant := mov.Args[1].(x86asm.Imm)
	ret, ok := decode(code, mov.end())
	return isConstant && result != 0 && ok && ret.Op == x86asm.RET
}
