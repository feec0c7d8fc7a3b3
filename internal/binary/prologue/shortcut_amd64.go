package prologue

import "encoding/binary"

// Shortcut is a list of tests in a stub. A call that passes one goes straight on, without entering the shim. For a function
// as hot as malloc, even two indirect jumps cost too much. The tests change only the flags, rax, r10 and r11.
type Shortcut []test

type test struct {
	code []byte
	// passes is the opcode of a short conditional jump.
	passes byte
}

const opJumpIfNoBorrow, opJumpIfEqual = 0x73, 0x74

// CountDown subtracts a parameter from the word at an offset from the thread pointer, and passes if the word was
// large enough. The parameter is the first or the second, or the third, which is taken for an int.
func CountDown(parameter int, offset int32) Shortcut {
	code := [][]byte{
		{0x64, 0x48, 0x29, 0x3c, 0x25},                   // sub %rdi, %fs:offset
		{0x64, 0x48, 0x29, 0x34, 0x25},                   // sub %rsi, %fs:offset
		{0x41, 0x89, 0xd2, 0x64, 0x4c, 0x29, 0x14, 0x25}, // mov %edx, %r10d; sub %r10, %fs:offset
	}[parameter]
	return Shortcut{{binary.LittleEndian.AppendUint32(code, uint32(offset)), opJumpIfNoBorrow}}
}

// Filter is two tables of bytes that count addresses by their hash: one for groups of buckets, and after it one for buckets.
type Filter struct {
	Address uint64
	// An address's bucket is the top BucketBits of its product with Multiplier. Its group is that without the last GroupBits.
	Multiplier            uint64
	BucketBits, GroupBits byte
}

// Misses passes if the filter has a zero for the first parameter.
func (f Filter) Misses() Shortcut {
	var group, bucket assembler
	group.code = binary.LittleEndian.AppendUint64([]byte{0x48, 0xb8}, f.Multiplier) // movabs $multiplier, %rax
	group.emit(0x48, 0x0f, 0xaf, 0xc7)                                              // imul %rdi, %rax
	group.emit(0x48, 0xc1, 0xe8, 64-f.BucketBits)                                   // shr $n, %rax
	group.emit(0x41, 0x89, 0xc3)                                                    // mov %eax, %r11d
	group.emit(0x41, 0xc1, 0xeb, f.GroupBits)                                       // shr $n, %r11d
	group.emit(0x49, 0xba)                                                          // movabs $address, %r10
	group.code = binary.LittleEndian.AppendUint64(group.code, f.Address)
	group.emit(0x43, 0x80, 0x3c, 0x1a, 0) // cmpb $0, (%r10, %r11)

	bucket.emit(0x41, 0x80, 0xbc, 0x02) // cmpb $0, groups(%r10, %rax)
	bucket.emit32(1 << (f.BucketBits - f.GroupBits))
	bucket.emit(0)
	return Shortcut{{group.code, opJumpIfEqual}, {bucket.code, opJumpIfEqual}}
}

// emit takes how many bytes after the tests a call goes on if it passes.
func (s Shortcut) emit(a *assembler, distance int) {
	const shortJumpBytes = 2
	for _, t := range s {
		distance += len(t.code) + shortJumpBytes
	}
	for _, t := range s {
		distance -= len(t.code) + shortJumpBytes
		a.emit(t.code...)
		a.emit(t.passes, byte(distance))
	}
}
