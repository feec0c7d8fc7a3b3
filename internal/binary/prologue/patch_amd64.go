package prologue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

const (
	// StubBytes is the room that a Patch's stub needs.
	StubBytes = 128
	// MaxFunctionBytes bounds the code that Plan is given.
	MaxFunctionBytes = 1 << 20

	jumpBytes = 5
	// UCX hooks the driver by moving the first 12 bytes of each function
	// elsewhere, and gives up if there is a jump among them.
	ucxHookBytes = 12

	opPushRAX, opPopRAX, opJump, opTrap = 0x50, 0x58, 0xe9, 0xcc
)

// Patch redirects a function to a stub. The function's first instructions, up to the
// one that a uprobe would go on, stay as they are, so that both can be in place at
// once. The stub undoes them, calls the shim, runs a copy of all that the patch
// covers, and jumps back.
type Patch struct {
	// Offset is where the rewritten bytes begin, and Original what they were.
	Offset   int
	Original []byte

	code   []byte
	pushed int32 // what the kept instructions put on the stack
	jump   int   // its offset
	moved  []instruction

	shortcut Shortcut
}

// Plan computes the patch for a function, given all of its code.
func Plan(code []byte) (*Patch, error) {
	return plan(code, func(instruction) bool { return false }, nil)
}

// PlanForThree is Plan for a function that has at most three parameters, so that it may begin by setting the register of another.
// The shortcut may be nil.
func PlanForThree(code []byte, shortcut Shortcut) (*Patch, error) {
	return plan(code, setsLateRegister, shortcut)
}

var lateRegisters = []x86asm.Arg{x86asm.ECX, x86asm.RCX, x86asm.R8L, x86asm.R8, x86asm.R9L, x86asm.R9}

func setsLateRegister(inst instruction) bool {
	_, fromRegister := inst.Args[1].(x86asm.Reg)
	return slices.Contains(lateRegisters, inst.Args[0]) && (inst.Op == x86asm.MOV && fromRegister || inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1])
}

func plan(code []byte, isHarmless func(instruction) bool, shortcut Shortcut) (*Patch, error) {
	kept, ok := decode(code, ProbeOffset(code))
	pushed, undoable := stackUse(kept)
	if !ok || !undoable && !isHarmless(kept) {
		return nil, fmt.Errorf("it starts with % x, which cannot be undone", code[:min(len(code), 8)])
	}
	padded := kept.end()
	// UCX does not rewrite the functions that have a shortcut, and those have no time for padding.
	for padded < ucxHookBytes && shortcut == nil {
		padded += 2
	}
	p, err := planJump(code, kept.end(), padded)
	if err != nil {
		p, err = planJump(code, kept.end(), kept.end())
	}
	if err != nil {
		return nil, err
	}
	p.pushed, p.shortcut = pushed, shortcut
	return p, nil
}

var scratch = []x86asm.Arg{x86asm.EAX, x86asm.RAX, x86asm.R10L, x86asm.R10, x86asm.R11L, x86asm.R11}

// stackUse says how many bytes an instruction adds to the stack, and whether that is
// all that has to be undone before it runs again.
func stackUse(inst instruction) (bytes int32, undoable bool) {
	switch inst.Op {
	case x86asm.PUSH:
		return 8, inst.DataSize != 16
	case x86asm.SUB:
		size, isConstant := inst.Args[1].(x86asm.Imm)
		return int32(size), inst.Args[0] == x86asm.RSP && isConstant
	case x86asm.NOP, x86asm.CMP, x86asm.TEST:
		return 0, true
	case x86asm.MOV, x86asm.MOVZX, x86asm.LEA, x86asm.XOR:
		return 0, slices.Contains(scratch, inst.Args[0]) || loadsLateArgument(inst)
	default:
		return 0, false
	}
}

// loadsLateArgument reports whether an instruction loads a global into the fifth or
// sixth argument register. A function that begins like this has fewer parameters than
// that, so no argument is lost.
func loadsLateArgument(inst instruction) bool {
	from, isMemory := inst.Args[1].(x86asm.Mem)
	return inst.Op == x86asm.MOV && isMemory && from.Base == x86asm.RIP && (inst.Args[0] == x86asm.R8 || inst.Args[0] == x86asm.R9)
}

func planJump(code []byte, offset, jump int) (*Patch, error) {
	p := &Patch{Offset: offset, code: code, jump: jump}
	end := 0
	for end < jump+jumpBytes {
		inst, ok := decode(code, end)
		if !ok {
			return nil, errors.New("it is too short, or has an unknown instruction at its start")
		}
		// A call would return into the stub, through which nothing can unwind.
		if _, isBranch := inst.target(); inst.Op == x86asm.CALL || isBranch && branchOpcode(code, inst) == nil {
			return nil, fmt.Errorf("its %v at offset %d cannot be moved", inst.Op, inst.offset)
		}
		p.moved = append(p.moved, inst)
		end = inst.end()
	}
	if branchesInto(code, 1, end) {
		return nil, errors.New("it branches back into its first bytes")
	}
	p.Original = code[offset:end]
	return p, nil
}

// branchOpcode returns the opcode of a jump's form with a 32-bit distance, or
// nil if it has none.
func branchOpcode(code []byte, inst instruction) []byte {
	switch op := code[inst.offset+inst.PCRelOff-1]; {
	case inst.Op == x86asm.JMP:
		return []byte{opJump}
	case inst.PCRel == 1 && op&0xf0 == 0x70, inst.PCRel == 4 && op&0xf0 == 0x80:
		return []byte{0x0f, 0x80 | op&0x0f}
	default:
		return nil
	}
}

// branchesInto reports whether the code may branch to an offset in a range. After
// an instruction that cannot be decoded, any byte may be the start of the next.
func branchesInto(code []byte, from, to int) bool {
	for offset, aligned := 0, true; offset < len(code); offset++ {
		inst, ok := decode(code, offset)
		if target, isBranch := inst.target(); ok && isBranch && target >= from && target < to {
			return true
		}
		if aligned = aligned && ok; aligned {
			offset = inst.end() - 1
		}
	}
	return false
}

// assembler builds code for a known address.
type assembler struct {
	address uint64
	code    []byte
	tooFar  bool
}

func (a *assembler) emit(code ...byte) { a.code = append(a.code, code...) }

func (a *assembler) emit32(value uint32) { a.code = binary.LittleEndian.AppendUint32(a.code, value) }

// emitDistance emits the distance to a target from the end of an instruction
// that has some more bytes after it.
func (a *assembler) emitDistance(target uint64, more int) {
	distance := int64(target - a.address - uint64(len(a.code)+4+more))
	a.tooFar = a.tooFar || distance != int64(int32(distance))
	a.emit32(uint32(distance))
}

// Assemble returns the bytes that replace Original, and the stub. The stub
// jumps to entry with r11 pointing at the copied instructions, just after the
// hook's number.
func (p *Patch) Assemble(function, stub, entry uint64, hook uint32) (replacement, stubCode []byte, err error) {
	s := assembler{address: stub}
	s.emit(0x48, 0x8d, 0xa4, 0x24) // lea pushed(%rsp), %rsp
	s.emit32(uint32(p.pushed))
	const leaBytes, indirectJumpBytes, addressBytes, numberBytes = 7, 6, 8, 4
	p.shortcut.emit(&s, leaBytes+indirectJumpBytes+addressBytes+numberBytes)
	s.emit(0x4c, 0x8d, 0x1d) // lea copy(%rip), %r11
	s.emit32(indirectJumpBytes + addressBytes + numberBytes)
	s.emit(0xff, 0x25, 0, 0, 0, 0) // jmp *0(%rip)
	s.code = binary.LittleEndian.AppendUint64(s.code, entry)
	s.emit32(hook)
	for _, inst := range p.moved {
		p.relocate(&s, function, inst)
	}
	s.emit(opJump)
	s.emitDistance(function+uint64(p.Offset+len(p.Original)), 0)

	r := assembler{address: function + uint64(p.Offset), code: p.padding()}
	r.emitDistance(stub, 0)
	r.emit(bytes.Repeat([]byte{opTrap}, len(p.Original)-len(r.code))...)
	if s.tooFar || r.tooFar || len(s.code) > StubBytes {
		return nil, nil, errors.New("there is no room for its stub near enough for a jump")
	}
	return r.code, s.code, nil
}

// padding returns the replacement as far as the jump's opcode.
func (p *Patch) padding() []byte {
	return append(bytes.Repeat([]byte{opPushRAX, opPopRAX}, (p.jump-p.Offset)/2), opJump)
}

// IsApplied reports whether the live bytes at Offset are this patch's.
func (p *Patch) IsApplied(live []byte) bool {
	return bytes.HasPrefix(live, p.padding()) && !bytes.Equal(live, p.Original)
}

func (p *Patch) relocate(a *assembler, function uint64, inst instruction) {
	code := p.code[inst.offset:inst.end()]
	if target, isBranch := inst.target(); isBranch {
		a.emit(branchOpcode(p.code, inst)...)
		a.emitDistance(function+uint64(target), 0)
		return
	}
	if inst.PCRel == 0 {
		a.emit(code...)
		return
	}
	rest := code[inst.PCRelOff+4:]
	a.emit(code[:inst.PCRelOff]...)
	a.emitDistance(function+uint64(inst.end()+distanceAt(code[inst.PCRelOff:])), len(rest))
	a.emit(rest...)
}
