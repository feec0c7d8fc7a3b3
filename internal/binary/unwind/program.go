package unwind

import (
	"errors"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Call frame instructions (DW_CFA_*). The first three hold an operand in their
// low bits.
const (
	cfaAdvanceLoc = 0x40
	cfaOffset     = 0x80
	cfaRestore    = 0xc0
	cfaOperand    = 0x3f

	cfaNop                       = 0x00
	cfaSetLoc                    = 0x01
	cfaAdvanceLoc1               = 0x02
	cfaAdvanceLoc2               = 0x03
	cfaAdvanceLoc4               = 0x04
	cfaOffsetExtended            = 0x05
	cfaRestoreExtended           = 0x06
	cfaUndefined                 = 0x07
	cfaSameValue                 = 0x08
	cfaRegister                  = 0x09
	cfaRememberState             = 0x0a
	cfaRestoreState              = 0x0b
	cfaDefCFA                    = 0x0c
	cfaDefCFARegister            = 0x0d
	cfaDefCFAOffset              = 0x0e
	cfaDefCFAExpression          = 0x0f
	cfaExpression                = 0x10
	cfaOffsetExtendedSF          = 0x11
	cfaDefCFASF                  = 0x12
	cfaDefCFAOffsetSF            = 0x13
	cfaValOffset                 = 0x14
	cfaValOffsetSF               = 0x15
	cfaValExpression             = 0x16
	cfaGNUArgsSize               = 0x2e
	cfaGNUNegativeOffsetExtended = 0x2f
)

const (
	maxProgramBytes = 1 << 20
	maxSavedStates  = 64
)

var errProgram = errors.New("bad call frame instruction")

// location says what a register held in the caller.
type location struct {
	how   recovery
	value term // if computed
}

type recovery uint8

const (
	unchanged recovery = iota
	undefined
	computed
)

// row is the state of the frame at one instruction.
type row struct {
	cfa       term
	registers [registerCount]location

	// The CFA's last register and offset are kept when an expression replaces them,
	// because hand-written code goes back to them by setting only one of the two.
	cfaRegister uint64
	cfaOffset   int64
}

// machine runs call frame instructions up to a target address.
type machine struct {
	row
	initial    row // as the CIE leaves it
	saved      []row
	cie        *cie
	base       uint64 // the section's address
	pc, target uint64
}

func (s *frameSection) rowAt(entry fde, address uint64) (row, bool) {
	m := machine{cie: entry.cie, base: s.address, pc: entry.start, target: address}
	if !m.run(s.cieCursor, entry.cie.program) {
		return row{}, false
	}
	m.initial = m.row
	ok := m.run(s.fdeCursor, entry.program)
	return m.row, ok
}

func (m *machine) run(c *elffile.Cursor, program extent) bool {
	if program.end-program.start > maxProgramBytes {
		return false
	}
	c.Seek(program.start)
	for c.Offset() < program.end && c.Err() == nil && m.pc <= m.target {
		op := c.U8()
		operand := uint64(op & cfaOperand)
		switch op &^ cfaOperand {
		case cfaAdvanceLoc:
			m.pc += operand * m.cie.codeAlign
		case cfaOffset:
			m.set(operand, m.relative(int64(c.ULEB())).load())
		case cfaRestore:
			m.restore(operand)
		default:
			m.step(c, op)
		}
	}
	return c.Err() == nil && c.Offset() <= program.end
}

func (m *machine) step(c *elffile.Cursor, op uint8) {
	switch op {
	case cfaNop:
	case cfaGNUArgsSize:
		c.ULEB()

	case cfaSetLoc:
		m.pc = readPointer(c, m.cie.encoding, m.base)
	case cfaAdvanceLoc1, cfaAdvanceLoc2, cfaAdvanceLoc4:
		m.pc += c.Uint(1<<(op-cfaAdvanceLoc1)) * m.cie.codeAlign

	case cfaRememberState:
		if len(m.saved) == maxSavedStates {
			c.Fail(errProgram)
			return
		}
		m.saved = append(m.saved, m.row)
	case cfaRestoreState:
		if len(m.saved) == 0 {
			c.Fail(errProgram)
			return
		}
		m.row, m.saved = m.saved[len(m.saved)-1], m.saved[:len(m.saved)-1]

	case cfaDefCFA:
		m.defineCFA(c.ULEB(), int64(c.ULEB()))
	case cfaDefCFASF:
		m.defineCFA(c.ULEB(), c.SLEB()*m.cie.dataAlign)
	case cfaDefCFARegister:
		m.defineCFA(c.ULEB(), m.cfaOffset)
	case cfaDefCFAOffset:
		m.defineCFA(m.cfaRegister, int64(c.ULEB()))
	case cfaDefCFAOffsetSF:
		m.defineCFA(m.cfaRegister, c.SLEB()*m.cie.dataAlign)
	case cfaDefCFAExpression:
		m.cfa = evaluate(c, m.target)

	default:
		m.stepRegister(c, op, c.ULEB())
	}
}

// stepRegister runs an instruction whose first operand is a register.
func (m *machine) stepRegister(c *elffile.Cursor, op uint8, register uint64) {
	switch op {
	case cfaOffsetExtended:
		m.set(register, m.relative(int64(c.ULEB())).load())
	case cfaOffsetExtendedSF:
		m.set(register, m.relative(c.SLEB()).load())
	case cfaGNUNegativeOffsetExtended:
		m.set(register, m.relative(-int64(c.ULEB())).load())
	case cfaValOffset:
		m.set(register, m.relative(int64(c.ULEB())))
	case cfaValOffsetSF:
		m.set(register, m.relative(c.SLEB()))
	case cfaExpression:
		m.set(register, evaluate(c, m.target, term{origin: fromCFA}).load())
	case cfaValExpression:
		m.set(register, evaluate(c, m.target, term{origin: fromCFA}))
	case cfaRegister:
		m.set(register, term{origin: fromRegister, register: c.ULEB()})
	case cfaRestoreExtended:
		m.restore(register)
	case cfaUndefined:
		m.place(register, location{how: undefined})
	case cfaSameValue:
		m.place(register, location{how: unchanged})
	default:
		c.Fail(errProgram)
	}
}

func (m *machine) defineCFA(register uint64, offset int64) {
	m.cfaRegister, m.cfaOffset = register, offset
	m.cfa = term{origin: fromRegister, register: register, offset: offset}
}

func (m *machine) relative(factored int64) term {
	return term{origin: fromCFA, offset: factored * m.cie.dataAlign}
}

func (m *machine) set(register uint64, value term) {
	if value == (term{origin: fromRegister, register: register}) && register != regSP {
		m.place(register, location{how: unchanged})
		return
	}
	m.place(register, location{computed, value})
}

func (m *machine) place(register uint64, l location) {
	if register < registerCount {
		m.registers[register] = l
	}
}

func (m *machine) restore(register uint64) {
	if register < registerCount {
		m.registers[register] = m.initial.registers[register]
	}
}
