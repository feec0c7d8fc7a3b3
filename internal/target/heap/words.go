package heap

import (
	"slices"
	"strings"
	"unicode"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// Recordings are shared, so a path must have no data in it. This file decides which strings of the program are names.
const (
	// maxKeys is the size of the largest dict whose keys are shown, and maxAttributes that of an instance.
	maxKeys, maxAttributes = 16, 256
	maxNameLength          = 64
)

var keywords = strings.Fields(`False None True and as assert async await break class continue def del elif else except
	finally for from global if import in is lambda nonlocal not or pass raise return try while with yield`)

// IsName reports whether a text is an identifier that a person could have written. No other text may be in a path.
func IsName(text string) bool {
	for i, c := range text {
		if c != '_' && !unicode.IsLetter(c) && (i == 0 || !unicode.IsDigit(c)) {
			return false
		}
	}
	return text != "" && len(text) <= maxNameLength && !isRandom(text) && !slices.Contains(keywords, text)
}

// isRandom reports whether a text looks like a token, a hash or a long number.
func isRandom(text string) bool {
	var digits, numbers, upper, lower int
	var previous rune
	for _, c := range text {
		switch {
		case unicode.IsDigit(c):
			digits++
			if !unicode.IsDigit(previous) {
				numbers++
			}
		case unicode.IsUpper(c):
			upper++
		case unicode.IsLower(c):
			lower++
		}
		previous = c
	}
	const maxDigits, maxNumbers, long = 6, 3, 16
	return digits > maxDigits || len(text) >= long && (numbers > maxNumbers || min(upper, lower)*10 > len(text)*3)
}

// title returns the name of a function, class or variable for use in braces.
func title(name string) string {
	const nested = "<locals>."
	if i := strings.LastIndex(name, nested); i >= 0 {
		name = name[i+len(nested):]
	}
	for piece := range strings.SplitSeq(name, ".") {
		// The compiler makes names such as <lambda>.
		if piece = strings.Trim(piece, "<>"); !IsName(piece) && piece != "lambda" || len(name) > 2*maxNameLength {
			return "?"
		}
	}
	return name
}

// words names the items of dicts.
type words struct {
	objects *pyobject.Reader
	// readable says for each dict whether its keys may be shown.
	readable map[uint64]bool
	inClass  map[classAttribute]uint64
}

type classAttribute struct {
	class *pyobject.Type
	name  string
}

func newWords(objects *pyobject.Reader) *words {
	return &words{objects, map[uint64]bool{}, map[classAttribute]uint64{}}
}

// name returns the text of a str that is a name in some source code, or nothing.
func (w *words) name(str uint64) string {
	if w.objects.IsInterned(str) {
		if text := w.objects.Text(str); IsName(text) {
			return text
		}
	}
	return ""
}

func (w *words) key(dict, key uint64) string {
	readable, known := w.readable[dict]
	if !known {
		readable = w.objects.Len(dict) <= maxKeys
		for other := range w.objects.Items(dict) {
			if readable = readable && w.name(other) != ""; !readable {
				break
			}
		}
		w.readable[dict] = readable
	}
	if name := w.name(key); readable && name != "" {
		return "['" + name + "']"
	}
	return anyItem
}

// attribute returns the part for an item in the __dict__ of an object.
func (w *words) attribute(object, key, value uint64) string {
	name, t := w.name(key), w.objects.TypeOf(object)
	if name == "" || t == nil || !t.IsModule() && !t.IsClass() && w.hasManyAttributes(object) {
		return ".__dict__" + anyItem
	}
	inClass, ofValue := w.objects.TypeOf(w.classAttribute(t, name)), w.objects.TypeOf(value)
	if inClass != nil && inClass.Intercepts() || t.IsClass() && ofValue != nil && ofValue.Transforms() {
		return ".__dict__['" + name + "']"
	}
	return "." + name
}

func (w *words) hasManyAttributes(object uint64) bool {
	count := 0
	for range w.objects.Attrs(object) {
		if count++; count > maxAttributes {
			return true
		}
	}
	return false
}

// layer returns the part for an item in one of an object's AttributeDicts.
func (w *words) layer(object uint64, dict string, key uint64) string {
	name, t := w.objects.Text(key), w.objects.TypeOf(object)
	switch {
	case t == nil:
	case IsName(name) && w.classAttribute(t, name) == 0:
		return "." + name
	case IsName(name):
		return "." + dict + "['" + name + "']"
	case name != "" && strings.Trim(name, "0123456789") == "" && w.classAttribute(t, "__iter__") != 0:
		return anyItem
	}
	return "." + dict + anyItem
}

func (w *words) classAttribute(class *pyobject.Type, name string) uint64 {
	value, known := w.inClass[classAttribute{class, name}]
	if !known {
		value = class.Attr(name)
		w.inClass[classAttribute{class, name}] = value
	}
	return value
}
