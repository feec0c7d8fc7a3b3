package debuginfo

import (
	"debug/dwarf"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// slot is where an entry keeps an attribute.
type slot uint8

const (
	unused slot = iota
	atName
	atLinkageName
	atLowPC
	atHighPC
	atRanges
	atOrigin
	atCallFile
	atCallLine
	atDeclLine
	atStmtList
	atCompDir
	atLanguage
	atAddrBase
	atStrOffsetsBase
	atRnglistsBase
	slotCount
)

const attrMIPSLinkageName dwarf.Attr = 0x2007 // what linkage names were before DWARF 4

var slots = map[dwarf.Attr]slot{
	dwarf.AttrName:           atName,
	dwarf.AttrLinkageName:    atLinkageName,
	attrMIPSLinkageName:      atLinkageName,
	dwarf.AttrLowpc:          atLowPC,
	dwarf.AttrHighpc:         atHighPC,
	dwarf.AttrRanges:         atRanges,
	dwarf.AttrAbstractOrigin: atOrigin,
	dwarf.AttrSpecification:  atOrigin,
	dwarf.AttrCallFile:       atCallFile,
	dwarf.AttrCallLine:       atCallLine,
	dwarf.AttrDeclLine:       atDeclLine,
	dwarf.AttrStmtList:       atStmtList,
	dwarf.AttrCompDir:        atCompDir,
	dwarf.AttrLanguage:       atLanguage,
	dwarf.AttrAddrBase:       atAddrBase,
	dwarf.AttrStrOffsetsBase: atStrOffsetsBase,
	dwarf.AttrRnglistsBase:   atRnglistsBase,
}

// entry is a debugging information entry. Its tag is 0 if it ends a list of children.
type entry struct {
	offset   uint64
	tag      dwarf.Tag
	children bool
	values   [slotCount]value
}

// abbreviation is the layout that many entries share.
type abbreviation struct {
	tag      dwarf.Tag
	children bool
	fields   []field
}

type field struct {
	slot     slot
	form     uint32
	implicit int64
}

type abbreviations map[uint64]*abbreviation

const (
	maxAbbreviationFields = 1 << 18 // in one table
	maxDepth              = 1024
)

func (d *Data) abbreviationsAt(offset uint64) abbreviations {
	if table, ok := d.cache.abbrevs[offset]; ok {
		return table
	}
	table := make(abbreviations)
	c := d.abbrev
	c.Seek(offset)
	fields := 0
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		a := &abbreviation{tag: dwarf.Tag(c.ULEB()), children: c.U8() != 0}
		for {
			if fields++; fields > min(maxAbbreviationFields, hardCacheLimit-d.cache.records) || !d.work.spend(1) {
				c.Fail(errMalformed)
			}
			f := field{slot: slots[dwarf.Attr(c.ULEB())], form: uint32(c.ULEB())}
			if f.form == 0 {
				break
			}
			if f.form == formImplicitConst {
				f.implicit = c.SLEB()
			}
			a.fields = append(a.fields, f)
		}
		table[code] = a
	}
	d.cache.abbrevs[offset] = table
	d.cache.records += fields
	return table
}

func (u *unit) readEntry(c *elffile.Cursor, e *entry) bool {
	*e = entry{offset: c.Offset()}
	if code := c.ULEB(); code != 0 {
		a := u.abbrevs[code]
		if a == nil || a.tag == 0 || !u.data.work.spend(len(a.fields)) {
			return false
		}
		e.tag, e.children = a.tag, a.children
		for _, f := range a.fields {
			if f.form == formImplicitConst {
				e.values[f.slot] = value{number, uint64(f.implicit)}
			} else {
				e.values[f.slot] = u.readValue(c, uint64(f.form))
			}
		}
	}
	return u.data.work.spend(int(c.Offset()-e.offset)) && c.Err() == nil && c.Offset() <= u.end
}

// walk streams the unit's entries until visit returns false. The root has depth
// 0, and the entry that ends a list of children has their depth.
func (u *unit) walk(visit func(e *entry, depth int) bool) {
	c := u.data.pass
	c.Seek(u.root.offset)
	var e entry
	for depth := 0; depth < maxDepth && u.readEntry(c, &e) && visit(&e, depth); {
		if e.children {
			depth++
		} else if e.tag == 0 {
			depth--
		}
		if depth <= 0 {
			return
		}
	}
}
