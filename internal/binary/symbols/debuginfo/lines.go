package debuginfo

import (
	"bytes"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Line program instructions (DW_LNS_*, DW_LNE_*).
const (
	lnsExtended       = 0
	lnsCopy           = 1
	lnsAdvancePC      = 2
	lnsAdvanceLine    = 3
	lnsSetFile        = 4
	lnsConstAddPC     = 8
	lnsFixedAdvancePC = 9

	lneEndSequence = 1
	lneSetAddress  = 2
)

// position is a place in the source.
type position struct {
	file value // an index into the unit's files
	line int
}

// lineTable is what a unit's line program says about some addresses.
type lineTable struct {
	fileTable
	positions []position
}

// lineProgram holds the parameters of the instructions.
type lineProgram struct {
	start, end      uint64
	instructionSize uint64
	lineBase        int
	lineRange       uint8
	operandCounts   []byte // of the standard instructions, from 1
}

// readLines finds the position of each sorted address.
func (u *unit) readLines(addresses []uint64) *lineTable {
	t := &lineTable{fileTable: fileTable{unit: u}, positions: make([]position, len(addresses))}
	start := u.root.values[atStmtList]
	if start.class != number {
		return t
	}
	c := u.data.line
	c.Seek(start.n)
	p, f := readLineHeader(c)
	if c.Err() != nil {
		return t
	}
	t.read(c, f)
	c.Seek(p.start)
	p.run(c, u.data, func(low, high uint64, at position) {
		from, to := u.data.within(addresses, low, high)
		for i := from; i < to; i++ {
			if t.positions[i].file.class == absent {
				t.positions[i] = at
			}
		}
	})
	return t
}

// readLineHeader reads up to the list of directories.
func readLineHeader(c *elffile.Cursor) (p lineProgram, f format) {
	p.end, f.offsetSize = c.InitialLength()
	f.version = c.U16()
	if f.version >= 5 {
		c.Skip(2) // the sizes of addresses and segments
	}
	headerSize := c.Uint(f.offsetSize)
	p.start = c.Offset() + headerSize
	p.instructionSize = uint64(c.U8())
	if f.version >= 4 {
		c.Skip(1) // operations in an instruction
	}
	c.Skip(1) // default_is_stmt
	p.lineBase, p.lineRange = int(int8(c.U8())), c.U8()
	p.operandCounts = bytes.Clone(c.Bytes(uint64(c.U8()) - 1))
	if f.version < 2 || f.version > 5 || p.lineRange == 0 {
		c.Fail(errMalformed)
	}
	return p, f
}

// lineState is the registers of a line program, within one sequence of rows.
type lineState struct {
	address uint64
	at      position

	started, live bool
	rowAddress    uint64
	rowAt         position
}

// run calls visit with each range of addresses that has one position.
func (p *lineProgram) run(c *elffile.Cursor, d *Data, visit func(low, high uint64, at position)) {
	initial := lineState{at: position{value{number, 1}, 1}}
	s := initial
	row := func() {
		if !s.started {
			s.started, s.live = true, s.address >= d.codeStart
		} else if s.live && s.address > s.rowAddress {
			visit(s.rowAddress, s.address, s.rowAt)
		}
		s.rowAddress, s.rowAt = s.address, s.at
	}
	firstSpecial := uint8(len(p.operandCounts) + 1)
	for c.Offset() < p.end && c.Err() == nil && d.work.spend(1) {
		switch op := c.U8(); {
		case op >= firstSpecial:
			s.address += uint64((op-firstSpecial)/p.lineRange) * p.instructionSize
			s.at.line += p.lineBase + int((op-firstSpecial)%p.lineRange)
			row()
		case op == lnsCopy:
			row()
		case op == lnsAdvancePC:
			s.address += c.ULEB() * p.instructionSize
		case op == lnsConstAddPC:
			s.address += uint64((255-firstSpecial)/p.lineRange) * p.instructionSize
		case op == lnsFixedAdvancePC:
			s.address += c.Uint(2)
		case op == lnsAdvanceLine:
			s.at.line += int(c.SLEB())
		case op == lnsSetFile:
			s.at.file.n = c.ULEB()
		case op == lnsExtended:
			size := c.ULEB()
			switch extended := c.U8(); {
			case extended == lneSetAddress && size == 1+addressSize:
				s.address = c.U64()
			case extended == lneEndSequence:
				row()
				s = initial
			default:
				c.Skip(size - 1)
			}
		default:
			for i := p.operandCounts[op-1]; i > 0 && d.work.spend(1); i-- {
				c.ULEB()
			}
		}
	}
}
