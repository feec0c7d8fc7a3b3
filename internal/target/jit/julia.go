package jit

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/symbols"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// JuliaVariable makes Julia register its code with GDB's JIT interface. Unlike
// the jitdump of ENABLE_JITPROFILING, that has inlined calls and needs no file.
const JuliaVariable = "ENABLE_GDBLISTENER"

// Environment returns a command's environment with what Julia needs added, unless the
// user has set it. Any command may later start Julia.
func Environment(user []string) []string {
	if _, set := environ.Lookup(user, JuliaVariable); set {
		return user
	}
	return environ.Set(user, JuliaVariable, "1")
}

// IsJuliaImage reports whether a file is a system image or a package image.
func IsJuliaImage(f *elffile.File) bool {
	found, _ := f.Exports("jl_system_image_data")
	return len(found) > 0
}

// A symbol is a calling convention, a name and a serial number. In an image, a
// copy for another CPU has a further number.
var (
	juliaFunction = regexp.MustCompile(`^(?:julia|japi[13])_(.+)_\d+(?:\.\d+)*$`)
	juliaWrapper  = regexp.MustCompile(`^(?:(jfptr|jlplt|jlcapi|jsys[13w]|j[13]?)_(.*?)(?:_\d+)?(?:_gfthunk|_got)?|(tojlinvoke)\d*)(?:\.\d+)*$`)
)

// NameJulia rewrites the frames of one address in one of Julia's images, so
// that they read as in a Julia stack trace. A wrapper keeps its prefix, as in
// "jfptr_train!". Frames of the kind Other are left alone.
func NameJulia(frames []stacks.Frame) Kind { return nameJulia(frames, unescape) }

func nameJulia(frames []stacks.Frame, decode func(string) string) Kind {
	if len(frames) == 0 {
		return Other
	}
	outer, kind := &frames[len(frames)-1], JuliaWrapper
	if parts := juliaFunction.FindStringSubmatch(outer.SystemName); parts != nil {
		// DWARF has the name as it was written, so the symbol is a last resort.
		if outer.Function == symbols.Demangle(outer.SystemName) {
			outer.Function = decode(parts[1])
		}
		kind = JuliaFunction
	} else if parts := juliaWrapper.FindStringSubmatch(outer.SystemName); parts == nil {
		return Other
	} else if outer.Function = parts[3]; parts[1] != "" {
		outer.Function = parts[1] + "_" + decode(parts[2])
	}
	// The serial numbers would split one function into its specialisations.
	for i := range frames {
		frames[i].SystemName = ""
	}
	return kind
}

// Images spell punctuation with these words and a dot, and any other byte that
// a linker might refuse as two hexadecimal digits and a dot.
var (
	punctuation = map[string]string{
		"NOT": "!", "DQT": `"`, "YY": "#", "REM": "%", "AND": "&", "SQT": "'", "LPR": "(", "RPR": ")",
		"MUL": "*", "SUM": "+", "SUB": "-", "DIV": "/", "COL": ":", "LT": "<", "EQ": "=", "GT": ">",
		"QQ": "?", "AT": "@", "LBR": "[", "RDV": `\`, "RBR": "]", "POW": "^", "TIC": "`",
		"LCR": "{", "OR": "|", "RCR": "}", "TLD": "~", "DOT": ".",
	}
	escape = regexp.MustCompile(`[0-9A-Z]{2,3}\.`)
)

func unescape(name string) string {
	return escape.ReplaceAllStringFunc(name, func(match string) string {
		word := strings.TrimSuffix(match, ".")
		if mark, ok := punctuation[word]; ok {
			return mark
		}
		before, word := word[:len(word)-2], word[len(word)-2:]
		if mark, ok := punctuation[word]; ok {
			return before + mark
		}
		if b, err := strconv.ParseUint(word, 16, 8); err == nil {
			return before + string([]byte{byte(b)})
		}
		return match
	})
}
