package wire

// #include "wire.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// HookTableBytes is the size of the memory that WriteHookTable fills.
const HookTableBytes = C.MAX_HOOKS * C.sizeof_struct_hook

// provided lists, for each row, the fields in the order that its records have them.
var provided = func() [][]calls.Field {
	rows := make([][]calls.Field, len(hooks.Table))
	for i := range hooks.Table {
		for field := range calls.Fields {
			if hooks.Table[i].Has(field) {
				rows[i] = append(rows[i], field)
			}
		}
	}
	return rows
}()

var hookFlags = map[calls.When]C.u16{
	calls.AtEntry:     C.HOOK_ENTRY,
	calls.AtReturn:    C.HOOK_RETURN,
	calls.WithStack:   C.HOOK_STACK,
	calls.Hold:        C.HOOK_HOLD,
	calls.Execs:       C.HOOK_EXEC,
	calls.WithOpName:  C.HOOK_OP_NAME,
	calls.Ends:        C.HOOK_EXIT,
	calls.Measures:    C.HOOK_MEASURE,
	calls.NotesTensor: C.HOOK_NOTES_TENSOR,
	calls.Sampled:     C.HOOK_SAMPLED,
}

// WriteHookTable writes hooks.Table as an array of struct hook.
func WriteHookTable(memory []byte) {
	rows := (*[C.MAX_HOOKS]C.struct_hook)(unsafe.Pointer(&memory[:HookTableBytes][0]))
	for i := range hooks.Table {
		hook, row := &hooks.Table[i], &rows[i]
		row.op = C.u8(hook.Op)
		row.stack_words = C.u8(hook.StackWords())
		row.operand_count = C.u8(len(provided[i]))
		row.report_if, row.stack_if = condition(i, hook.ReportIf), condition(i, hook.StackIf)
		mask, value := hook.MeasuresIf()
		row.measure_mask, row.measure_value = C.u64(mask), C.u64(value)
		for when, flag := range hookFlags {
			if hook.When()&when != 0 {
				row.flags |= flag
			}
		}
		if hook.When()&calls.NotesTensor != 0 && hook.Has(calls.Handle) {
			row.flags |= C.HOOK_NOTES_OBJECT
		}
		if hook.Op == calls.Free && hook.Shape != calls.Async {
			row.flags |= C.HOOK_FREES
		}
		if hook.Library.IsCUDA() {
			row.flags |= C.HOOK_CUDA
		}
		for j, field := range provided[i] {
			operand := hook.Operands[field]
			row.operands[j].word = C.u8(hook.Word(operand))
			if operand.Pointer {
				row.operands[j].load = C.u8(operand.Bytes)
				row.operands[j].offset = C.u16(operand.Offset)
			}
		}
	}
}

func condition(row int, c calls.Condition) C.struct_condition {
	operand := max(slices.Index(provided[row], c.Field), 0)
	packed := C.struct_condition{mask: C.u64(c.Mask), value: C.u64(c.Value), operand: C.u32(operand)}
	if c.Not {
		packed.negated = 1
	}
	return packed
}
