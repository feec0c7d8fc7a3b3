package holders

import "strings"

// Path is a chain of references from a root, such as a global variable, to a tensor. Its parts, put
// together, read like Python: history, [*] and ['logits']. A first part in brackets is not a variable,
// and says why there is none.
type Path string

// No part contains this character.
const separator = "\x1f"

// These stand at the start of a path that has no variable as its root.
const (
	// Garbage is followed by the path inside an unreachable cycle.
	Garbage Path = "[garbage]"
	// Native is memory that no Python variable leads to. A path from a Python object may follow.
	Native Path = "[held by native code]"
	// Changed is memory that was allocated or freed during a walk of a running process.
	Changed Path = "[changed while the heap was read]"
	// Unread is memory whose holder was not looked for, or is in the part of a heap that was not read.
	Unread Path = "[heap not read]"
)

// Join returns the path that has one more part.
func (p Path) Join(part string) Path {
	part = strings.ReplaceAll(part, separator, "?")
	if p == "" {
		return Path(part)
	}
	return p + separator + Path(part)
}

// Parts returns the parts, the root first.
func (p Path) Parts() []string { return strings.Split(string(p), separator) }

func (p Path) String() string { return strings.ReplaceAll(string(p), separator, "") }

// Root returns the first part, which is a variable or the reason why there is none.
func (p Path) Root() Path {
	root, _, _ := strings.Cut(string(p), separator)
	return Path(root)
}
