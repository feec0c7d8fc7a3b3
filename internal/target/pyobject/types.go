package pyobject

import (
	"slices"
	"strings"
)

// Limits that no real program reaches.
const (
	maxTypes     = 1 << 18
	maxBases     = 128
	maxMembers   = 1024
	maxBasicSize = 1 << 20
)

// Type is a class.
type Type struct {
	Address uint64
	// Name is the short name of a class that is written in Python, such as Linear. That of a native
	// class mostly begins with its module, as in collections.deque.
	Name string
	// BasicSize is the size of an instance without its items.
	BasicSize uint64
	// Index numbers the types that one reader has seen, from 0.
	Index int

	reader          *Reader
	flags, itemSize uint64
	dictOffset      int64
	// The rest is read when it is first needed.
	bases      []*Type
	members    []member
	hasMembers bool
	planned    *plan
}

// member is a field that a class declares, as with __slots__.
type member struct {
	name   string
	offset uint64
}

// TypeOf returns the type of an object, or nil if there is no object at the address.
func (r *Reader) TypeOf(object uint64) *Type {
	if object%wordSize != 0 {
		return nil
	}
	return r.AsType(r.Word(object + objectType))
}

// AsType returns the class that an object is, or nil if it is not a class.
func (r *Reader) AsType(address uint64) *Type {
	slot := &r.recentTypes[(address>>4^address>>12)%uint64(len(r.recentTypes))]
	if t := *slot; t != nil && t.Address == address {
		return t
	}
	t := r.types[address]
	if t == nil {
		if t = r.readType(address); t == nil {
			return nil
		}
		r.types[address] = t
	}
	*slot = t
	return t
}

func (r *Reader) readType(address uint64) *Type {
	if address%wordSize != 0 || len(r.types) >= maxTypes {
		return nil
	}
	flags, size := r.Word(address+typeFlags), r.Word(address+typeBasicSize)
	if flags>>32 != 0 || size < headerSize || size > maxBasicSize ||
		r.Word(r.Word(address+objectType)+typeFlags)&isType == 0 {
		return nil
	}
	name := r.CString(r.Word(address + typeName))
	if name == "" || flags&isReady == 0 && name != entryType { // 3.9 uses that one without making it ready
		return nil
	}
	return &Type{
		Address: address, Name: name, BasicSize: size, Index: len(r.types),
		reader: r, flags: flags, itemSize: r.Word(address + typeItemSize), dictOffset: int64(r.Word(address + typeDictOffset)),
	}
}

// Bases returns the type and then its bases, in the order in which Python searches them.
func (t *Type) Bases() []*Type {
	if t.bases == nil {
		t.bases = []*Type{t}
		for address := range t.reader.Elements(t.reader.Word(t.Address + typeOrder)) {
			base := t.reader.AsType(address)
			if base == nil || len(t.bases) == maxBases {
				break
			}
			if base != t {
				t.bases = append(t.bases, base)
			}
		}
	}
	return t.bases
}

// ShortName returns the name without a module.
func (t *Type) ShortName() string { return t.Name[strings.LastIndexByte(t.Name, '.')+1:] }

// FullName returns the name with its module, as in torch.nn.modules.linear.Linear. A built-in type has no module.
func (t *Type) FullName() string {
	if t.flags&isHeapType != 0 && !strings.Contains(t.Name, ".") {
		if module := t.reader.Text(t.reader.Item(t.dict(), "__module__")); module != "" {
			return module + "." + t.Name
		}
	}
	return t.Name
}

// Is reports whether the type or one of its bases has this full name. The type may be nil.
func (t *Type) Is(fullName string) bool {
	return t != nil && slices.ContainsFunc(t.Bases(), func(base *Type) bool {
		return strings.HasSuffix(fullName, base.Name) && base.FullName() == fullName
	})
}

// Attr returns an attribute of the class or of a base, or 0. From 3.12 those of built-in types are not found.
func (t *Type) Attr(name string) uint64 {
	for _, base := range t.Bases() {
		if value := t.reader.Item(base.dict(), name); value != 0 {
			return value
		}
	}
	return 0
}

func (t *Type) dict() uint64 { return t.reader.Word(t.Address + typeDict) }

// allMembers returns the fields of an instance that are declared to hold objects, each once.
func (t *Type) allMembers() []member {
	if t.hasMembers {
		return t.members
	}
	t.hasMembers = true
	r := t.reader
	seen := map[uint64]bool{uint64(t.dictOffset): true, r.Word(t.Address + typeWeakList): true}
	for _, base := range t.Bases() {
		table := r.Word(base.Address + typeMembers)
		for at := table; r.Word(at) != 0 && at < table+maxMembers*memberSize && len(t.members) < maxMembers && r.spend(); at += memberSize {
			kind, offset := uint32(r.Word(at+memberType)), r.Word(at+memberOffset)
			// The members of a native named tuple are also its items.
			inside := offset >= headerSize && offset < t.BasicSize && t.flags&isTuple == 0
			if (kind == memberIsObject || kind == memberIsRequiredObject) && inside && !seen[offset] {
				seen[offset] = true
				t.members = append(t.members, member{r.CString(r.Word(at)), offset})
				r.left -= int64(len(t.members[len(t.members)-1].name))
			}
		}
	}
	return t.members
}
