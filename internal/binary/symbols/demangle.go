package symbols

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// Back references let a short mangled name expand without limit.
	maxDemangledLog2 = 14
	// The demangler's time grows faster than the length of its input.
	maxMangled = 16 << 10
)

var (
	// What compilers append to a piece or a specialised copy of a function.
	cloneSuffix = regexp.MustCompile(`(\.(cold|isra|constprop|part|lto_priv|localalias|llvm|__uniq|specialized|\d+))+$`)
	abiTag      = regexp.MustCompile(`\[abi:\w+\]`)
)

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

// Demangle returns a C, C++ or Rust symbol's name as people know it: with its
// scopes and template arguments, but without parameters, return type, hash, or
// a suffix such as ".cold". A name that cannot be decoded stays as it is.
func Demangle(symbol string) (name string) {
	name = symbol
	if i := strings.IndexByte(name, '.'); i > 0 {
		name = name[:i] + cloneSuffix.ReplaceAllString(name[i:], "")
	}
	if !isMangled(name) || len(name) > maxMangled {
		return name
	}
	// The demangler reports bugs of its own by panicking, and the input is untrusted.
	defer func() { _ = recover() }()
	plain, err := demangle.ToString(name, demangle.NoParams, demangle.NoEnclosingParams, demangle.MaxLength(maxDemangledLog2))
	if err != nil || plain == "" {
		return name
	}
	return abiTag.ReplaceAllString(plain, "")
}
