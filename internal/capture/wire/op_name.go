package wire

// #include "wire.h"
import "C"

import (
	"bytes"
	"encoding/binary"
	"unsafe"
)

// OpNameCaller reports whether a request for a rule is really a request for the location of op names. If so,
// pc is an address in the library that has them.
func OpNameCaller(key uint64) (pc uint64, ok bool) {
	return key &^ C.OP_NAME_KEY, key&C.OP_NAME_KEY != 0
}

// StoreOpName answers that request. With library 0, there are no names.
func (c *RuleCache) StoreOpName(pid uint32, key, library, offset uint64, stringBytes int) {
	place := C.struct_thread_local_place{library: C.u64(library), offset: C.u32(offset), string_bytes: C.u16(stringBytes)}
	c.store(pid, key, *(*C.struct_rule)(unsafe.Pointer(&place)))
}

// SplitOpName returns Stack without the op's name, and that name.
func (c *Call) SplitOpName() (frames []byte, name string) {
	end := len(c.Stack) - 8
	if !c.hasOpName || end < 0 {
		return c.Stack, ""
	}
	start := end - 8*int(min(binary.LittleEndian.Uint64(c.Stack[end:]), uint64(end/8)))
	return c.Stack[:start], string(bytes.Trim(c.Stack[start:end], "\x00"))
}
