package pyobject

import "strings"

// shape is how the instances of a native class, and of its subclasses, refer to other objects.
type shape struct {
	// scan reports the references. It may be nil.
	scan func(s *scanner, object uint64)
	// complete says that scan also covers the members that the native class declares.
	complete bool
	// inert says that an instance of the class itself can never lead to a tensor.
	inert bool
	// minSize is the least size of an instance. The fields of these classes are in no header, so a smaller
	// one has another layout.
	minSize uint64
}

const (
	cacheType = "functools._lru_cache_wrapper"
	entryType = "functools._lru_list_elem"
	arrayType = "numpy.ndarray"
)

var shapes map[string]*shape

func init() {
	generator := &shape{scan: (*scanner).generator, complete: true}
	// The fields of a weak reference must not be followed. Its callback is a member.
	weak := &shape{}
	shapes = map[string]*shape{
		"int": {inert: true}, "str": {inert: true}, "bytes": {inert: true}, "code": {inert: true}, "complex": {inert: true},
		"list": {scan: (*scanner).sequence}, "tuple": {scan: (*scanner).sequence},
		"set": {scan: (*scanner).set}, "frozenset": {scan: (*scanner).set},
		"dict": {scan: (*scanner).dict}, "collections.OrderedDict": {scan: (*scanner).orderedDict},
		"collections.deque": {scan: (*scanner).deque, minSize: 80},
		arrayType:           {scan: (*scanner).objectArray, minSize: 72},

		"module":                     {},
		"type":                       {scan: (*scanner).class, complete: true},
		"function":                   {scan: (*scanner).function, complete: true},
		"builtin_function_or_method": {scan: (*scanner).builtin},
		"cell":                       {scan: (*scanner).cell},
		cacheType:                    {scan: (*scanner).cache, minSize: 136},
		entryType:                    {scan: (*scanner).cacheEntry, minSize: 56},
		"_thread._local":             {scan: (*scanner).threadLocal, minSize: 56},
		// It has a borrowed pointer to the value that was read last.
		"_contextvars.ContextVar": {}, "ContextVar": {},

		"BaseException": {scan: (*scanner).exception},
		"traceback":     {scan: (*scanner).traceback, complete: true},
		"frame":         {scan: (*scanner).frameObject, complete: true},
		"generator":     generator, "coroutine": generator, "async_generator": generator,

		"weakref": weak, "weakref.ReferenceType": weak,
		"weakproxy": weak, "weakref.ProxyType": weak, "weakcallableproxy": weak, "weakref.CallableProxyType": weak,
	}
}

// plan is what is read of each instance of a type.
type plan struct {
	shape *shape // nil if it is not known
	// native is the name of the base that gives the shape.
	native  string
	members []member
	// unknown has the offsets of the fields that may hold objects, although nothing declares that.
	unknown []uint64
	inert   bool
}

// maxUnknown bounds the fields of an object that are guessed at.
const maxUnknown = 64

func (t *Type) plan() *plan {
	if t.planned == nil {
		t.planned = t.makePlan()
	}
	return t.planned
}

func (t *Type) makePlan() *plan {
	p := &plan{members: t.allMembers()}
	for _, base := range t.Bases() {
		// A class that is written in Python may have the name of a built-in one.
		native := base.flags&isHeapType == 0 || strings.Contains(base.Name, ".")
		if s := shapes[base.Name]; s != nil && native && base.BasicSize >= s.minSize {
			p.shape, p.native = s, base.Name
			if s.complete {
				p.members = membersFrom(p.members, base.BasicSize)
			}
			break
		}
	}
	collected := t.flags&isCollected != 0
	if p.shape != nil {
		p.inert = p.shape.inert && !collected
		return p
	}
	if !collected {
		p.inert = len(p.members) == 0 && t.dictOffset == 0
		return p
	}
	known := map[uint64]bool{uint64(t.dictOffset): true, t.reader.Word(t.Address + typeWeakList): true}
	for _, m := range p.members {
		known[m.offset] = true
	}
	for offset := uint64(headerSize); offset+wordSize <= t.BasicSize && len(p.unknown) < maxUnknown; offset += wordSize {
		if !known[offset] {
			p.unknown = append(p.unknown, offset)
		}
	}
	return p
}

func membersFrom(members []member, offset uint64) (rest []member) {
	for _, m := range members {
		if m.offset >= offset {
			rest = append(rest, m)
		}
	}
	return rest
}

// IsLeaf reports whether an object of this type is known to refer to nothing that could lead to a tensor.
func (t *Type) IsLeaf(object uint64) bool {
	r, p := t.reader, t.plan()
	switch {
	case p.inert:
		return true
	case t.flags&isType != 0:
		return r.Word(object+typeFlags)&isHeapType == 0
	case t.flags&isHeapType != 0 || t.dictOffset != 0:
		return false
	case t.flags&(isList|isTuple|isDict) != 0:
		return r.Word(object+objectSize) == 0 && len(p.members) == 0
	}
	return p.native == arrayType && !r.holdsObjects(object)
}

// IsModule reports whether the instances are modules.
func (t *Type) IsModule() bool { return t.plan().native == "module" }

// IsClass reports whether the instances are classes.
func (t *Type) IsClass() bool { return t.flags&isType != 0 }

// IsPlain reports whether the class and all its bases but object are written in Python.
func (t *Type) IsPlain() bool {
	p := t.plan()
	return t.flags&isHeapType != 0 && p.shape == nil && len(p.unknown) == 0 && !strings.Contains(t.Name, ".")
}

// Intercepts reports whether an instance, as an attribute of a class, hides an instance's attribute of that
// name. A property does.
func (t *Type) Intercepts() bool { return t.reader.Word(t.Address+typeSetter) != 0 }

// Transforms reports whether reading an instance from its class may give another object. A staticmethod does.
func (t *Type) Transforms() bool {
	native := t.plan().native
	return t.reader.Word(t.Address+typeGetter) != 0 && native != "function" && native != cacheType
}
