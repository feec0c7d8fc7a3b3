package debuginfo

import "slices"

// Unit types (DW_UT_*) that can hold code or what code refers to.
const (
	unitCompile  = 1
	unitPartial  = 3
	unitSkeleton = 4
)

const (
	maxUnits       = 1 << 20
	recordsPerUnit = 16
)

// unit is a compilation unit.
type unit struct {
	format
	data        *Data
	offset, end uint64
	abbrevs     abbreviations
	root        entry

	scopes []scope // nil until read
}

// unitAt returns the unit that starts at an offset, or nil.
func (d *Data) unitAt(offset uint64) *unit {
	u, ok := d.cache.units[offset]
	if !ok {
		u = d.readUnit(offset)
		d.cache.units[offset] = u
		d.cache.records += recordsPerUnit
	}
	return u
}

func (d *Data) readUnit(offset uint64) *unit {
	c := d.info
	c.Seek(offset)
	u := &unit{data: d, offset: offset}
	u.end, u.offsetSize = c.InitialLength()
	var abbrevs uint64
	var pointerSize uint8
	switch u.version = c.U16(); u.version {
	case 2, 3, 4:
		abbrevs, pointerSize = c.Uint(u.offsetSize), c.U8()
	case 5:
		kind := c.U8()
		pointerSize, abbrevs = c.U8(), c.Uint(u.offsetSize)
		if kind == unitSkeleton {
			c.Skip(8) // the ID of its .dwo file
		} else if kind != unitCompile && kind != unitPartial {
			return nil
		}
	}
	if c.Err() != nil || pointerSize != addressSize {
		return nil
	}
	u.abbrevs = d.abbreviationsAt(abbrevs)
	if !u.readEntry(c, &u.root) {
		return nil
	}
	return u
}

// findUnits extends unitEnds until it passes an offset or the section ends.
func (d *Data) findUnits(offset uint64) {
	next := d.unitStart(len(d.unitEnds))
	for next <= offset && len(d.unitEnds) < maxUnits && d.work.spend(1) {
		d.info.Seek(next)
		if next, _ = d.info.InitialLength(); d.info.Err() != nil {
			return
		}
		d.unitEnds = append(d.unitEnds, next)
	}
}

func (d *Data) unitStart(i int) uint64 {
	if i == 0 {
		return 0
	}
	return d.unitEnds[i-1]
}

// reference is the place of an entry. Its unit is nil if there is no such place.
type reference struct {
	unit   *unit
	offset uint64
}

func (d *Data) referenceTo(offset uint64) reference {
	d.findUnits(offset)
	i, _ := slices.BinarySearch(d.unitEnds, offset+1)
	if i == len(d.unitEnds) {
		return reference{}
	}
	return reference{d.unitAt(d.unitStart(i)), offset}
}

// follow resolves a reference, which after LTO or dwz often leaves the unit.
func (u *unit) follow(v value) reference {
	switch {
	case v.class == unitReference:
		return reference{u, u.offset + v.n}
	case v.class == fileReference:
		return u.data.referenceTo(v.n)
	case v.class == sharedReference && u.data.shared != nil:
		return u.data.shared.referenceTo(v.n)
	}
	return reference{}
}

func (r reference) read(e *entry) bool {
	if r.unit == nil {
		return false
	}
	r.unit.data.info.Seek(r.offset)
	return r.unit.readEntry(r.unit.data.info, e)
}
