package debuginfo

import (
	"errors"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Attribute encodings (DW_FORM_*) that need code of their own.
const (
	formRefAddr       = 0x10
	formIndirect      = 0x16
	formImplicitConst = 0x21
)

// Sizes in the table of forms that are not a fixed number of bytes.
const (
	sizeOfOffset = 0xff - iota // 4 bytes, or 8 in 64-bit DWARF
	sizeULEB
	sizeSLEB
	sizeCString
)

// form is an attribute encoding: what its value means, and how many bytes hold it.
type form struct {
	class class
	size  uint8
}

// forms has the encodings by number. The comments give their DW_FORM_ names.
var forms = [...]form{
	0x01:   {address, addressSize},             // addr
	0x03:   {block, 2},                         // block2
	0x04:   {block, 4},                         // block4
	0x05:   {number, 2},                        // data2
	0x06:   {number, 4},                        // data4
	0x07:   {number, 8},                        // data8
	0x08:   {inlineString, sizeCString},        // string
	0x09:   {block, sizeULEB},                  // block
	0x0a:   {block, 1},                         // block1
	0x0b:   {number, 1},                        // data1
	0x0c:   {number, 1},                        // flag
	0x0d:   {number, sizeSLEB},                 // sdata
	0x0e:   {stringOffset, sizeOfOffset},       // strp
	0x0f:   {number, sizeULEB},                 // udata
	0x10:   {fileReference, sizeOfOffset},      // ref_addr
	0x11:   {unitReference, 1},                 // ref1
	0x12:   {unitReference, 2},                 // ref2
	0x13:   {unitReference, 4},                 // ref4
	0x14:   {unitReference, 8},                 // ref8
	0x15:   {unitReference, sizeULEB},          // ref_udata
	0x17:   {number, sizeOfOffset},             // sec_offset
	0x18:   {block, sizeULEB},                  // exprloc
	0x19:   {ignored, 0},                       // flag_present
	0x1a:   {stringIndex, sizeULEB},            // strx
	0x1b:   {addressIndex, sizeULEB},           // addrx
	0x1c:   {sharedReference, 4},               // ref_sup4
	0x1d:   {sharedStringOffset, sizeOfOffset}, // strp_sup
	0x1e:   {ignored, 16},                      // data16
	0x1f:   {lineStringOffset, sizeOfOffset},   // line_strp
	0x20:   {ignored, 8},                       // ref_sig8
	0x22:   {number, sizeULEB},                 // loclistx
	0x23:   {rangeListIndex, sizeULEB},         // rnglistx
	0x24:   {sharedReference, 8},               // ref_sup8
	0x25:   {stringIndex, 1},                   // strx1
	0x26:   {stringIndex, 2},                   // strx2
	0x27:   {stringIndex, 3},                   // strx3
	0x28:   {stringIndex, 4},                   // strx4
	0x29:   {addressIndex, 1},                  // addrx1
	0x2a:   {addressIndex, 2},                  // addrx2
	0x2b:   {addressIndex, 3},                  // addrx3
	0x2c:   {addressIndex, 4},                  // addrx4
	0x1f20: {sharedReference, sizeOfOffset},    // GNU_ref_alt
	0x1f21: {sharedStringOffset, sizeOfOffset}, // GNU_strp_alt
}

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
	absent class = iota
	number       // a constant or a section offset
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
	ignored // has no use here, and is read as absent
	block   // likewise, and its number is the length of the bytes that follow
)

// format is what the sizes of values depend on.
type format struct {
	version    uint16
	offsetSize uint64
}

func (f format) readValue(c *elffile.Cursor, code uint64) value {
	if code == formIndirect {
		code = c.ULEB()
	}
	if code >= uint64(len(forms)) || forms[code].class == absent {
		c.Fail(errMalformed)
		return value{}
	}
	v := value{class: forms[code].class}
	switch size := forms[code].size; {
	case size < sizeCString:
		v.n = c.Uint(uint64(size))
	case size == sizeCString:
		v.n = c.Offset()
		c.CString()
	case size == sizeULEB:
		v.n = c.ULEB()
	case size == sizeSLEB:
		v.n = uint64(c.SLEB())
	case code == formRefAddr && f.version == 2:
		v.n = c.Uint(addressSize)
	default:
		v.n = c.Uint(f.offsetSize)
	}
	if v.class == block {
		c.Skip(v.n)
	}
	if v.class >= ignored {
		return value{}
	}
	return v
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

// charge takes the length of a new string from the budget. It returns "" if the budget
// is used up.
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
