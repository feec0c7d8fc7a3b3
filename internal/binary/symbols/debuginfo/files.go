package debuginfo

import (
	"path"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Columns of DWARF 5's tables of directories and files (DW_LNCT_*).
const (
	lnctPath           = 1
	lnctDirectoryIndex = 2
)

const maxFiles = 1 << 18

// fileTable is the source files of a unit. It has DWARF 5's shape whatever the
// version: directory 0 is the one that the compiler ran in.
type fileTable struct {
	unit               *unit
	directories, files []file
	paths              map[uint64]string
}

type file struct {
	name      value
	directory uint64
}

func (t *fileTable) read(c *elffile.Cursor, f format) {
	t.paths = make(map[uint64]string)
	if f.version >= 5 {
		t.directories, t.files = t.readColumns(c, f), t.readColumns(c, f)
	} else {
		t.directories, t.files = t.readList(c, false), t.readList(c, true)
	}
}

// readList reads a list of DWARF 4, which counts from 1.
func (t *fileTable) readList(c *elffile.Cursor, ofFiles bool) []file {
	list := []file{{}}
	for len(list) < maxFiles {
		entry := file{name: value{inlineString, c.Offset()}}
		if t.unit.data.charge(c.CString()) == "" {
			break
		}
		if ofFiles {
			entry.directory = c.ULEB()
			c.ULEB() // time
			c.ULEB() // size
		}
		list = append(list, entry)
	}
	return list
}

func (t *fileTable) readColumns(c *elffile.Cursor, f format) []file {
	columns := make([]struct{ content, form uint64 }, c.U8())
	for i := range columns {
		columns[i].content, columns[i].form = c.ULEB(), c.ULEB()
	}
	var list []file
	for range min(c.ULEB(), maxFiles) {
		var entry file
		start := c.Offset()
		for _, column := range columns {
			switch v := f.readValue(c, column.form); column.content {
			case lnctPath:
				entry.name = v
			case lnctDirectoryIndex:
				entry.directory = v.n
			}
		}
		if c.Err() != nil || !t.unit.data.work.spend(1+len(columns)+int(c.Offset()-start)) {
			break
		}
		list = append(list, entry)
	}
	return list
}

// path returns the path of the file with the given index, or "".
func (t *fileTable) path(index value) string {
	if index.class != number || index.n >= uint64(len(t.files)) {
		return ""
	}
	name, ok := t.paths[index.n]
	if !ok {
		f := t.files[index.n]
		if name = t.unit.text(t.unit.data.line, f.name); name != "" {
			name = under(t.directory(f.directory), name)
		}
		t.paths[index.n] = name
	}
	return name
}

func (t *fileTable) directory(index uint64) string {
	u := t.unit
	var name string
	if index < uint64(len(t.directories)) {
		name = u.text(u.data.line, t.directories[index].name)
	}
	switch {
	case index != 0:
		return under(t.directory(0), name)
	case name == "":
		return u.text(u.data.info, u.root.values[atCompDir])
	}
	return name
}

func under(directory, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(directory, name)
}
