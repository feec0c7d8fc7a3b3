// Package wire is the Go side of wire.h: the hook table, the unwind rules and
// the call records in the form that code in a traced thread reads and writes.
package wire

// #include "wire.h"
import "C"

import (
	"encoding/binary"
	"errors"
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
	provided  []calls.Field
}

var errMalformed = errors.New("malformed record")

// Decode fills the call from a record, which a traced process may have forged.
// It may still be changing it, so each part is read once.
func (c *Call) Decode(data []byte) error {
	if len(data) < MinRecordBytes {
		return errMalformed
	}
	r := *(*head)(unsafe.Pointer(&data[0]))
	if int(r.hook) >= len(hooks.Table) || r.frameCount > C.MAX_FRAMES {
		return errMalformed
	}
	fields := provided[r.hook]
	end := MinRecordBytes + 8*len(fields)
	if r.frameCount > 0 {
		end = C.sizeof_struct_record + 8*int(r.frameCount)
	}
	if end > len(data) {
		return errMalformed
	}
	if c.HasLabels {
		c.Labels = Labels{}
	}
	if c.HasLabels = r.flags&C.RECORD_LABELS != 0; c.HasLabels {
		if err := c.Labels.decode(data[end:]); err != nil {
			return err
		}
	}
	// Clearing all of a call would cost as much as the rest.
	for _, field := range c.provided {
		c.Values[field] = 0
	}
	c.Order, c.PID, c.TID, c.Result, c.Digest = r.order, r.pid, r.tid, r.result, r.digest
	c.Hook, c.provided, c.Stack = &hooks.Table[r.hook], fields, data[end-8*int(r.frameCount):end]
	c.Returned, c.Unreadable = r.flags&C.RECORD_RETURN != 0, r.flags&C.RECORD_UNREADABLE != 0
	c.NewThread, c.Truncated = r.flags&C.RECORD_NEW_THREAD != 0, r.flags&C.RECORD_TRUNCATED != 0
	c.hasOpName, c.Abbreviated = r.flags&C.RECORD_OP_NAME != 0, r.flags&C.RECORD_ABBREVIATED != 0
	for i, field := range fields {
		value := binary.LittleEndian.Uint64(data[MinRecordBytes+8*i:])
		// The upper half of a register that holds an int is unspecified.
		if c.Hook.Operands[field].Bytes == 4 {
			value = uint64(uint32(value))
		}
		c.Values[field] = value
	}
	return nil
}

// head is struct record up to its values, which a short record lacks.
type head struct {
	order            uint64
	pid, tid, result uint32
	hook, flags      uint8
	frameCount       uint16
	digest           uint64
}

var _ [MinRecordBytes]byte = [unsafe.Sizeof(head{})]byte{}
