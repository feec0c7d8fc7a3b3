package tensors

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"
)

const (
	maxDestructorBytes = 16 << 10
	maxObjectBytes     = 16 << 10
)

// destructor says how to find the size of a class's objects. The deleting destructor passes that to operator delete.
type destructor struct {
	// after is the number of virtual functions that are declared before it.
	after uint64
	// leastSize tells the size from those of small members, which it may delete too.
	leastSize uint64
}

// sizeOf returns the size of a class's objects, or 0 if it cannot tell.
func (m memory) sizeOf(c *class, d destructor) uint64 {
	if !c.measured {
		c.size, c.measured = onlySize(m.function(m.Word(c.vtable+(d.after+1)*wordSize)), d.leastSize), true
	}
	return c.size
}

// function returns the code from an address to the end of its function.
func (m memory) function(address uint64) []byte {
	mapping := m.process.Space.Find(address)
	if mapping == nil || mapping.Module == nil {
		return nil
	}
	end, _ := mapping.Module.Rules.End(address - mapping.Bias)
	if length := end + mapping.Bias - address; length <= maxDestructorBytes {
		code := make([]byte, length)
		n, _ := m.ReadAt(code, int64(address))
		return code[:n]
	}
	return nil
}

// onlySize returns the constant that some code passes as a second argument, if there is just one that can be a size.
func onlySize(code []byte, least uint64) (size uint64) {
	const endbr64 = "\xf3\x0f\x1e\xfa" // which the decoder does not know
	for code = bytes.TrimPrefix(code, []byte(endbr64)); len(code) > 0; {
		inst, err := x86asm.Decode(code, 64)
		if err != nil || inst.Op == 0 {
			return 0
		}
		constant, _ := inst.Args[1].(x86asm.Imm)
		if value := uint64(constant); inst.Op == x86asm.MOV && inst.Args[0] == x86asm.ESI && least <= value && value <= maxObjectBytes {
			if size != 0 && size != value {
				return 0
			}
			size = value
		}
		code = code[inst.Len:]
	}
	return size
}
