// Package stacks has call stacks whose frames have names, and decides which of
// those frames users see.
package stacks

// These frames stand for something that has no name.
const (
	// Truncated is the root of a stack that could not be walked to its end.
	Truncated = "[truncated]"
	// Overflow is the only frame of every stack that is new after the limit on stacks.
	Overflow = "[too many stacks]"
	// BackwardPass stands between the call of backward() and the forward call that an op of the pass belongs to.
	BackwardPass = "[backward pass]"
	// GeneratedCode is code that was made at run time and has no name.
	GeneratedCode = "[generated code]"
)

// ShimPrefix begins the name of the shim's library, on disk or in memory.
const ShimPrefix = "vramprof-shim-"

// Frame is a function and a place in it.
type Frame struct {
	Function   string `cbor:"function"`              // for people, demangled
	SystemName string `cbor:"system_name,omitempty"` // as the linker knows it
	File       string `cbor:"file,omitempty"`        // "" if not known
	Line       int    `cbor:"line,omitempty"`        // 0 if not known
	StartLine  int    `cbor:"start_line,omitempty"`  // of the function; 0 if not known
}

// File is a program or library.
type File struct {
	Path      string `cbor:"path"`
	BuildID   string `cbor:"build_id,omitempty"`
	IsProgram bool   `cbor:"program,omitempty"`
	IsPython  bool   `cbor:"python,omitempty"` // it holds a Python interpreter
	IsJulia   bool   `cbor:"julia,omitempty"`  // it holds precompiled Julia code
}

// Language is what a location's code was written in.
type Language uint8

// Native stands for every language that is compiled ahead of time.
const (
	Native Language = iota
	Python
	Julia
)

// LanguageNames has the name of each language, as recordings store it.
var LanguageNames = []string{Native: "native", Python: "python", Julia: "julia"}

// Location is one address with its names. Equal locations are one pointer.
type Location struct {
	File     *File // nil for a frame that is no address
	Address  uint64
	Language Language
	// Frames lists the inlined calls, innermost first, and last the function
	// that they were inlined in. It is never empty.
	Frames []Frame

	// Wrapper marks code that Julia puts between a call and its function.
	Wrapper bool
}
