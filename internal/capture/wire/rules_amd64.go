package wire

// #cgo CFLAGS: -DARCH=amd64
// #include "wire.h"
import "C"

import "github.com/vramprof/vramprof/internal/binary/unwind"

func pack(rule unwind.Rule) C.struct_rule {
	packed := C.struct_rule{
		kind:       C.u8(rule.Kind),
		cfa_base:   C.u8(rule.CFA.Base),
		cfa_offset: C.i32(rule.CFA.Offset),
	}
	if rule.Indirect {
		packed.traits = C.RULE_INDIRECT
	}
	packed.return_base, packed.return_offset = packSlot(rule.Return)
	packed.bp_base, packed.bp_offset = packSlot(rule.BP)
	packed.bx_base, packed.bx_offset = packSlot(rule.BX)
	if isPlain(rule) {
		packed.traits = C.RULE_PLAIN
	}
	return packed
}

func isPlain(rule unwind.Rule) bool {
	const word = 8
	isWords := func(bytes, bound int32) bool { return bytes%word == 0 && bytes > 0 && bytes/word < bound }
	inFrame := func(s unwind.Slot) bool {
		return s == unwind.Slot{Base: unwind.Unchanged} || s.Base == unwind.CFA && isWords(-s.Offset, C.PLAIN_SLOT_WORDS)
	}
	return rule.Kind == unwind.Call && !rule.Indirect && (rule.CFA.Base == unwind.SP || rule.CFA.Base == unwind.BP) &&
		isWords(rule.CFA.Offset, C.PLAIN_FRAME_WORDS) && rule.Return == unwind.Slot{Base: unwind.CFA, Offset: -word} &&
		inFrame(rule.BP) && inFrame(rule.BX)
}

func packSlot(slot unwind.Slot) (base C.u8, offset C.i16) {
	if int32(int16(slot.Offset)) != slot.Offset {
		return C.BASE_LOST, 0
	}
	return C.u8(slot.Base), C.i16(slot.Offset)
}
