package unwind

import "github.com/vramprof/vramprof/internal/binary/elffile"

// DWARF expression operations (DW_OP_*).
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDrop       = 0x13
	opAnd        = 0x1a
	opMinus      = 0x1c
	opMul        = 0x1e
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opGe         = 0x2a
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
)

const maxExpressionBytes = 256

// term is a value in a form that a walk may be able to follow: an origin plus
// an offset, or the word in memory there. The zero term stands for any other value.
type term struct {
	origin   origin
	loaded   bool
	register uint64 // if fromRegister
	offset   int64
}

type origin uint8

const (
	opaque origin = iota
	fromZero
	fromCFA
	fromRegister
)

func constant(value int64) term { return term{origin: fromZero, offset: value} }

func (t term) isConstant() bool { return t == constant(t.offset) }

func (t term) load() term {
	if t.loaded {
		return term{}
	}
	t.loaded = true
	return t
}

func (t term) plus(n int64) term {
	if t.loaded && n != 0 {
		return term{}
	}
	t.offset += n
	return t
}

// operands is an expression's stack. Popping an empty stack gives the zero term.
type operands []term

func (s *operands) push(t term) { *s = append(*s, t) }

func (s *operands) pop() (t term) {
	if n := len(*s); n > 0 {
		t, *s = (*s)[n-1], (*s)[:n-1]
	}
	return t
}

// evaluate reads an expression with its length, and reduces it to a term.
//
// The program counter is a constant here. That is enough to evaluate the expression of
// a PLT, which depends only on the place within a 16-byte entry, and so not on where
// the file is loaded.
func evaluate(c *elffile.Cursor, pc uint64, stack ...term) term {
	size := c.ULEB()
	start := c.Offset()
	if c.Skip(size); c.Err() != nil || size > maxExpressionBytes {
		return term{}
	}
	end := c.Offset()
	defer c.Seek(end)

	s := operands(stack)
	for c.Seek(start); c.Offset() < end; {
		if !s.step(c, pc) || c.Err() != nil || c.Offset() > end {
			return term{}
		}
	}
	return s.pop()
}

// step returns false for an operation that it does not know.
func (s *operands) step(c *elffile.Cursor, pc uint64) bool {
	switch op := c.U8(); {
	case op >= opLit0 && op <= opLit31:
		s.push(constant(int64(op - opLit0)))
	case op >= opConst1u && op <= opConst8s:
		if size := uint64(1) << ((op - opConst1u) / 2); op%2 == 1 {
			s.push(constant(c.Int(size)))
		} else {
			s.push(constant(int64(c.Uint(size))))
		}
	case op == opConstu:
		s.push(constant(int64(c.ULEB())))
	case op == opConsts:
		s.push(constant(c.SLEB()))
	case op == opBreg0+regPC:
		s.push(constant(int64(pc) + c.SLEB()))
	case op >= opBreg0 && op <= opBreg31:
		s.push(term{origin: fromRegister, register: uint64(op - opBreg0), offset: c.SLEB()})
	case op == opDeref:
		s.push(s.pop().load())
	case op == opDrop:
		s.pop()
	case op == opPlusUconst:
		s.push(s.pop().plus(int64(c.ULEB())))
	case op == opPlus, op == opMinus, op == opMul, op == opAnd, op == opShl, op == opGe:
		right := s.pop()
		s.push(combine(op, s.pop(), right))
	default:
		return false
	}
	return true
}

func combine(op uint8, left, right term) term {
	a, b := left.offset, right.offset
	switch {
	case op == opPlus && left.isConstant():
		return right.plus(a)
	case !right.isConstant():
		return term{}
	case op == opPlus:
		return left.plus(b)
	case op == opMinus:
		return left.plus(-b)
	case !left.isConstant():
		return term{}
	case op == opMul:
		return constant(a * b)
	case op == opAnd:
		return constant(a & b)
	case op == opShl:
		return constant(a << uint64(b))
	case a >= b:
		return constant(1)
	}
	return constant(0)
}
