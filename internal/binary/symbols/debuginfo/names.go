package debuginfo

import (
	"debug/dwarf"
	"sort"
	"strings"
)

const (
	maxOrigins    = 8
	maxScopeDepth = 32
)

// Languages (DW_LANG_*) whose names have no scopes, which saves a pass over the unit.
var flatLanguages = map[uint64]bool{0x01: true, 0x02: true, 0x0c: true, 0x1d: true} // C89, C, C99, C11

const langJulia = 0x1f

// description gathers the facts about a function. DWARF spreads them over the
// function's entry, its abstract origin and its declaration.
type description struct {
	tag               dwarf.Tag
	name, linkageName string
	line              int
	declaration       reference
}

// function returns a frame with no position.
func function(r reference) Frame {
	d := describe(r)
	if d.linkageName == "" && d.name != "" {
		d.name = d.qualifiedName(maxScopeDepth)
	}
	julia := r.unit.root.values[atLanguage].n == langJulia
	return Frame{LinkageName: d.linkageName, Name: d.name, StartLine: max(d.line, 0), Julia: julia}
}

func describe(r reference) description {
	var d description
	var e entry
	for i := 0; i < maxOrigins && r.read(&e); i++ {
		u := r.unit
		if d.name == "" {
			d.name = u.text(u.data.info, e.values[atName])
		}
		if d.linkageName == "" {
			d.linkageName = u.text(u.data.info, e.values[atLinkageName])
		}
		if d.line == 0 {
			d.line = int(e.values[atDeclLine].n)
		}
		d.tag, d.declaration = e.tag, r
		r = u.follow(e.values[atOrigin])
	}
	return d
}

// qualifiedName returns a name with the scopes around its declaration. GCC records no
// mangled name for functions with internal linkage.
func (d description) qualifiedName(depth int) string {
	if d.declaration.unit == nil || depth == 0 {
		return d.name
	}
	outer := describe(d.declaration.scope())
	if outer.declaration.unit == nil {
		return d.name
	}
	switch {
	case outer.name != "":
	case outer.tag == dwarf.TagNamespace:
		outer.name = "(anonymous namespace)"
	case strings.HasPrefix(d.name, "operator()"):
		outer.name = "{lambda}"
	default:
		outer.name = "{unnamed type}"
	}
	return d.declaration.unit.data.charge(outer.qualifiedName(depth-1) + "::" + d.name)
}

// scope is an entry that qualifies the names of the entries inside it.
type scope struct {
	offset, end uint64
	parent      int // an index, or -1
}

// scope returns the innermost scope around an entry.
func (r reference) scope() reference {
	u := r.unit
	if flatLanguages[u.root.values[atLanguage].n] {
		return reference{}
	}
	if u.scopes == nil {
		u.readScopes()
	}
	i := sort.Search(len(u.scopes), func(i int) bool { return u.scopes[i].offset >= r.offset }) - 1
	for i >= 0 && u.scopes[i].end <= r.offset {
		i = u.scopes[i].parent
	}
	if i < 0 {
		return reference{}
	}
	return reference{u, u.scopes[i].offset}
}

func (u *unit) readScopes() {
	u.scopes = []scope{}
	around := []int{-1} // the innermost scope around the entries at each depth
	u.walk(func(e *entry, depth int) bool {
		current := around[depth]
		if e.tag == 0 && depth > 0 && current != around[depth-1] {
			u.scopes[current].end = e.offset
		}
		if !e.children {
			return true
		}
		switch e.tag {
		case dwarf.TagNamespace, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagSubprogram:
			u.scopes = append(u.scopes, scope{e.offset, u.end, current})
			current = len(u.scopes) - 1
		}
		around = append(around[:depth+1], current)
		return u.data.cache.records+len(u.scopes) < hardCacheLimit
	})
	// If the walk ended early, the scopes are valid only up to where it stopped.
	for i := range u.scopes {
		u.scopes[i].end = min(u.scopes[i].end, u.data.pass.Offset())
	}
	u.data.cache.records += len(u.scopes)
}
