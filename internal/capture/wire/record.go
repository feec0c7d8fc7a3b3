// Package wire is the Go side of wire.h: the hook table, the unwind rules and
// the call records in the form that code in a traced thread reads and writes.
package wire

// #include "wire.h"
import "C"

import (
	"errors"
	"math"
	"unsafe"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// MinRecordBytes is the size of a record with no operand and no stack.
const MinRecordBytes = C.sizeof_struct_record - 8*C.MAX_OPERANDS

// Call is one report of one hooked call.
type Call struct {
	Order    uint64
	PID, TID uint32
	Hook     *calls.Hook
	Returned bool
	Result   uint32 // 0 is success
	Values   [calls.Fields]uint64
	// Unreadable says that a value was behind a bad pointer.
	Unreadable bool
	NewThread  bool
	// Stack points into the record. SplitOpName and SplitStack decode its little-endian words.
	Stack []byte
	// Digest is a hash that identifies the stack in its process. If Abbreviated is set, Stack is empty.
	Digest      uint64
	Abbreviated bool
	Truncated   bool
	// Labels is zero unless HasLabels is set.
	Labels    Labels
	HasLabels bool
	hasOpName bool
	layout    *layout // of the latest record
}

var errMalformed = errors.New("malformed record")

// Decode fills the call from a record, which a traced process may have forged.
// It may still be changing it, so each part is read once.
func (c *Call) Decode(data []byte) error {
	if len(data) < MinRecordBytes {
		return errMalformed
	}
	r := (*head)(unsafe.Pointer(&data[0]))
	row, flags, frames := int(r.hook), r.flags, int(r.frameCount)
	if row >= len(layouts) || frames > C.MAX_FRAMES {
		return errMalformed
	}
	l := &layouts[row]
	end := MinRecordBytes + 8*len(l.values)
	if frames > 0 {
		end = C.sizeof_struct_record + 8*frames
	}
	if end > len(data) {
		return errMalformed
	}
	if c.HasLabels {
		c.Labels = Labels{}
	}
	if c.HasLabels = flags&C.RECORD_LABELS != 0; c.HasLabels {
		if err := c.Labels.decode(data[end:]); err != nil {
			return err
		}
	}
	// Clearing all of a call would cost as much as the rest.
	if c.layout != l && c.layout != nil {
		for _, v := range c.layout.values {
			c.Values[v.field] = 0
		}
	}
	c.Order, c.PID, c.TID, c.Result, c.Digest = r.order, r.pid, r.tid, r.result, r.digest
	c.Hook, c.layout, c.Stack = l.hook, l, data[end-8*frames:end]
	c.Returned, c.Unreadable = flags&C.RECORD_RETURN != 0, flags&C.RECORD_UNREADABLE != 0
	c.NewThread, c.Truncated = flags&C.RECORD_NEW_THREAD != 0, flags&C.RECORD_TRUNCATED != 0
	c.hasOpName, c.Abbreviated = flags&C.RECORD_OP_NAME != 0, flags&C.RECORD_ABBREVIATED != 0
	words := unsafe.Slice((*uint64)(unsafe.Pointer(r)), end/8)[MinRecordBytes/8:]
	for i, v := range l.values {
		c.Values[v.field] = words[i] & v.mask
	}
	return nil
}

// layout is what Decode needs of a row of the hook table, in as little memory as possible.
type layout struct {
	hook   *calls.Hook
	values []value
}

type value struct {
	field calls.Field
	mask  uint64 // the upper half of a register that holds an int is unspecified
}

var layouts = func() []layout {
	all := make([]layout, len(hooks.Table))
	for i := range all {
		all[i].hook = &hooks.Table[i]
		for _, field := range provided[i] {
			all[i].values = append(all[i].values, value{field, math.MaxUint64 >> (64 - 8*all[i].hook.Operands[field].Bytes)})
		}
	}
	return all
}()

// head is struct record up to its values, which a short record lacks.
type head struct {
	order            uint64
	pid, tid, result uint32
	hook, flags      uint8
	frameCount       uint16
	digest           uint64
}

var _ [MinRecordBytes]byte = [unsafe.Sizeof(head{})]byte{}
