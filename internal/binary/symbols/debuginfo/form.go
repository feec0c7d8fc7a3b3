package debuginfo

import (
	"errors"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Attribute encodings (DW_FORM_*).
const (
	formAddr          = 0x01
	formBlock2        = 0x03
	formBlock4        = 0x04
	formData2         = 0x05
	formData4         = 0x06
	formData8         = 0x07
	formString        = 0x08
	formBlock         = 0x09
	formBlock1        = 0x0a
	formData1         = 0x0b
	formFlag          = 0x0c
	formSdata         = 0x0d
	formStrp          = 0x0e
	formUdata         = 0x0f
	formRefAddr       = 0x10
	formRef1          = 0x11
	formRef2          = 0x12
	formRef4          = 0x13
	formRef8          = 0x14
	formRefUdata      = 0x15
	formIndirect      = 0x16
	formSecOffset     = 0x17
	formExprloc       = 0x18
	formFlagPresent   = 0x19
	formStrx          = 0x1a
	formAddrx         = 0x1b
	formRefSup4       = 0x1c
	formStrpSup       = 0x1d
	formData16        = 0x1e
	formLineStrp      = 0x1f
	formRefSig8       = 0x20
	formImplicitConst = 0x21
	formLoclistx      = 0x22
	formRnglistx      = 0x23
	formRefSup8       = 0x24
	formStrx1         = 0x25
	formStrx2         = 0x26
	formStrx3         = 0x27
	formStrx4         = 0x28
	formAddrx1        = 0x29
	formAddrx2        = 0x2a
	formAddrx3        = 0x2b
	formAddrx4        = 0x2c
	formGNURefAlt     = 0x1f20
	formGNUStrpAlt    = 0x1f21
)

const addressSize = 8

var errMalformed = errors.New("malformed DWARF")

// value is an attribute's value. Strings and the like are fetched only on demand.
type value struct {
	class class
	n     uint64
}

// class says what a value's number means.
type class uint8

const (
	absent class = iota // or of no use here
	number              // a constant or a section offset
	address
	addressIndex
	rangeListIndex
	inlineString // an offset in the section being read
	stringOffset
	stringIndex
	lineStringOffset
	sharedStringOffset
	unitReference
	fileReference
	sharedReference
)

// format is what the sizes of values depend on.
type format struct {
	version    uint16
	offsetSize uint64
}

func (f format) readValue(c *elffile.Cursor, form uint64) value {
	if form == formIndirect {
		form = c.ULEB()
	}
	switch form {
	case formData1, formFlag:
		return value{number, uint64(c.U8())}
	case formData2:
		return value{number, c.Uint(2)}
	case formData4:
		return value{number, c.Uint(4)}
	case formData8:
		return value{number, c.U64()}
	case formUdata, formLoclistx:
		return value{number, c.ULEB()}
	case formSdata:
		return value{number, uint64(c.SLEB())}
	case formSecOffset:
		return value{number, c.Uint(f.offsetSize)}

	case formAddr:
		return value{address, c.U64()}
	case formAddrx:
		return value{addressIndex, c.ULEB()}
	case formAddrx1, formAddrx2, formAddrx3, formAddrx4:
		return value{addressIndex, c.Uint(form - formAddrx1 + 1)}
	case formRnglistx:
		return value{rangeListIndex, c.ULEB()}

	case formString:
		v := value{inlineString, c.Offset()}
		c.CString()
		return v
	case formStrp:
		return value{stringOffset, c.Uint(f.offsetSize)}
	case formLineStrp:
		return value{lineStringOffset, c.Uint(f.offsetSize)}
	case formStrpSup, formGNUStrpAlt:
		return value{sharedStringOffset, c.Uint(f.offsetSize)}
	case formStrx:
		return value{stringIndex, c.ULEB()}
	case formStrx1, formStrx2, formStrx3, formStrx4:
		return value{stringIndex, c.Uint(form - formStrx1 + 1)}

	case formRef1, formRef2, formRef4, formRef8:
		return value{unitReference, c.Uint(1 << (form - formRef1))}
	case formRefUdata:
		return value{unitReference, c.ULEB()}
	case formRefAddr:
		if f.version == 2 {
			return value{fileReference, c.U64()}
		}
		return value{fileReference, c.Uint(f.offsetSize)}
	case formGNURefAlt:
		return value{sharedReference, c.Uint(f.offsetSize)}
	case formRefSup4:
		return value{sharedReference, c.Uint(4)}
	case formRefSup8:
		return value{sharedReference, c.U64()}
	}
	skipValue(c, form)
	return value{}
}

func skipValue(c *elffile.Cursor, form uint64) {
	switch form {
	case formFlagPresent:
	case formBlock1:
		c.Skip(c.Uint(1))
	case formBlock2:
		c.Skip(c.Uint(2))
	case formBlock4:
		c.Skip(c.Uint(4))
	case formBlock, formExprloc:
		c.Skip(c.ULEB())
	case formRefSig8:
		c.Skip(8)
	case formData16:
		c.Skip(16)
	default:
		c.Fail(errMalformed)
	}
}

// text fetches a string; from is a cursor on the section that the value came from.
func (u *unit) text(from *elffile.Cursor, v value) string {
	d := u.data
	switch {
	case v.class == inlineString:
	case v.class == stringOffset:
		from = d.str
	case v.class == lineStringOffset:
		from = d.lineStr
	case v.class == sharedStringOffset && d.shared != nil:
		from = d.shared.str
	case v.class == stringIndex:
		d.strOffsets.Seek(u.root.values[atStrOffsetsBase].n + v.n*u.offsetSize)
		if from, v.n = d.str, d.strOffsets.Uint(u.offsetSize); d.strOffsets.Err() != nil {
			return ""
		}
	default:
		return ""
	}
	if !d.work.spend(1) {
		return ""
	}
	s := from.StringAt(v.n)
	if from.Err() != nil {
		d.work.spend(elffile.MaxString)
	}
	return d.charge(s)
}

// charge pays for a new string, and gives "" if the budget does not cover it.
func (d *Data) charge(s string) string {
	if !d.work.spend(len(s)) {
		return ""
	}
	return s
}

// address resolves a value of the classes address and addressIndex, or gives 0.
func (u *unit) address(v value) uint64 {
	switch v.class {
	case address:
		return v.n
	case addressIndex:
		u.data.addr.Seek(u.root.values[atAddrBase].n + v.n*addressSize)
		return u.data.addr.U64()
	}
	return 0
}
