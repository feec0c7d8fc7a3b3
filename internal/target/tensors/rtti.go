package tensors

import (
	"math"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// class is what C++'s run-time type information says about an object. It needs no symbol, and its format is
// that of the Itanium C++ ABI.
type class struct {
	// name is demangled, such as c10::TensorImpl.
	name string
	// bases has the direct and the indirect ones.
	bases  []string
	vtable uint64
	// inside is how far the pointer is from the start of the object. It is 0 except for a second base class.
	inside uint64
	// size is found when it is first needed.
	size     uint64
	measured bool
}

// is reports whether the class is the named one, or derives from it. The class may be nil.
func (c *class) is(name string) bool {
	return c != nil && (c.name == name || slices.Contains(c.bases, name))
}

const (
	wordSize = 8
	maxBases = 64
	// maxVtables bounds the cache, which also remembers the words that are not vtables.
	maxVtables = 1 << 16
	// A demangled name has at most 2**maxNameLog2 characters.
	maxNameLog2 = 12
)

// classOf returns the class of the object at an address, or nil if no object with virtual functions is there.
func (m memory) classOf(object uint64) *class {
	if object%wordSize != 0 {
		return nil
	}
	vtable := m.Word(object)
	if vtable == 0 || vtable%wordSize != 0 {
		return nil
	}
	c, known := m.process.classes[vtable]
	if !known {
		c = m.readClass(vtable)
		if len(m.process.classes) < maxVtables {
			m.process.classes[vtable] = c
		}
	}
	return c
}

func (m memory) readClass(vtable uint64) *class {
	inside := -m.Word(vtable - 2*wordSize)
	if inside > math.MaxUint16 {
		return nil
	}
	var names []string
	for queue := []uint64{m.Word(vtable - wordSize)}; len(queue) > 0; queue = queue[1:] {
		name, bases := m.typeInfo(queue[0])
		if name == "" || len(names) > maxBases {
			return nil
		}
		names, queue = append(names, name), append(queue, bases...)
	}
	return &class{name: names[0], bases: names[1:], vtable: vtable, inside: inside}
}

// typeInfo reads a std::type_info. It returns the class's name, or "", and the type_info of each direct base.
func (m memory) typeInfo(address uint64) (name string, bases []uint64) {
	mangled := func(info uint64) string { return m.CString(m.Word(info + wordSize)) }
	// A type_info is itself an object, whose class says how the bases are stored.
	switch mangled(m.Word(m.Word(address) - wordSize)) {
	case "N10__cxxabiv117__class_type_infoE":
	case "N10__cxxabiv120__si_class_type_infoE":
		bases = append(bases, m.Word(address+16))
	case "N10__cxxabiv121__vmi_class_type_infoE":
		for i := range min(m.Word(address+16)>>32, maxBases) {
			bases = append(bases, m.Word(address+24+16*i))
		}
	default:
		return "", nil
	}
	// GCC puts a star before the name of a class that is local to a file.
	name = strings.TrimPrefix(mangled(address), "*")
	if plain, err := demangle.ToString("_ZTS"+name, demangle.MaxLength(maxNameLog2)); err == nil {
		name = strings.TrimPrefix(plain, "typeinfo name for ")
	}
	return name, bases
}
