package unwind

import (
	"bytes"
	"strings"
)

// Stacks begin in a few pieces of glibc's assembly whose CFI does not mark them as
// outermost. They have no symbols in a stripped library, so they are recognized by
// their code.
var (
	endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}
	// mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi
	startContext = []byte{0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff}
	// jmp *%r12, by which _dl_start_user enters the program
	loaderExit = []byte{0x41, 0xff, 0xe4}
	// xor %ebp,%ebp; mov %rdx,%r9; pop %rsi
	programStart = []byte{0x31, 0xed, 0x49, 0x89, 0xd1, 0x5e}
)

const (
	maxLoaderEntry   = 128
	programStartSize = 42
)

// inProgramEntry says whether the address is in _start, which has no CFI in a
// program that was linked against a very old glibc, as Julia 1.10 is.
func (t *Table) inProgramEntry(address uint64) bool {
	return address-t.file.Entry() < programStartSize && bytes.HasPrefix(t.file.Bytes(t.file.Entry(), programStartSize), programStart)
}

// isContextTrampoline says whether __start_context is at the address. makecontext sets
// that as the return address of a coroutine's function.
func (t *Table) isContextTrampoline(address uint64) bool {
	code := t.file.Bytes(address, uint64(len(endbr64)+len(startContext)))
	return bytes.HasPrefix(bytes.TrimPrefix(code, endbr64), startContext)
}

// inLoaderEntry says whether the address is in ld.so's _start or
// _dl_start_user, which runs the libraries' constructors.
func (t *Table) inLoaderEntry(address uint64) bool {
	distance := address - t.file.Entry()
	if distance >= maxLoaderEntry || !strings.HasPrefix(t.file.Soname(), "ld-linux") {
		return false
	}
	exit := bytes.Index(t.file.Bytes(t.file.Entry(), maxLoaderEntry), loaderExit)
	return exit >= 0 && int(distance) < exit+len(loaderExit)
}
