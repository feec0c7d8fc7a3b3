package calls

// The System V convention: the first integer parameters travel in registers,
// and a large structure on the stack, where it uses up no register.
const (
	registerWords = 6
	stackWords    = 8
	wordBytes     = 8
)

// Word returns which word of a call holds an operand, or the pointer to it.
// The argument registers come first, then the stack, then the result.
func (h *Hook) Word(o Operand) int {
	switch {
	case o.Param == Result:
		return registerWords + stackWords
	case h.ByValue.Bytes == 0 || o.Param < h.ByValue.Param:
		return o.Param
	case o.Param == h.ByValue.Param:
		return registerWords + o.Offset/wordBytes
	default:
		return o.Param - 1
	}
}

// StackWords returns how many words of arguments are on the stack.
func (h *Hook) StackWords() int { return h.ByValue.Bytes/wordBytes + max(h.Params-registerWords, 0) }
