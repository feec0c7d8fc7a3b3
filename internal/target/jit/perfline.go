package jit

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/model/stacks"
)

// perfEntry is one line of a perf map: "START SIZE NAME", in hexadecimal.
type perfEntry struct {
	span
	name string
}

func parsePerfLine(line string) (perfEntry, bool) {
	start, rest, _ := strings.Cut(line, " ")
	size, name, _ := strings.Cut(rest, " ")
	address, err1 := strconv.ParseUint(strings.TrimPrefix(start, "0x"), 16, 64)
	length, err2 := strconv.ParseUint(strings.TrimPrefix(size, "0x"), 16, 64)
	return perfEntry{span{address, address + length}, strings.TrimSpace(name)},
		err1 == nil && err2 == nil && address+length > address
}

// v8Function matches, for example, "JS:*render /srv/app.js:12:3". The mark is
// the compiler's tier, which depends on timing and must not split a stack.
var v8Function = regexp.MustCompile(`^(?:JS|LazyCompile|Function|Script|Eval):[~^+*]?'?((?:[gs]et )?\S*) (.+):(\d+):\d+$`)

func (e perfEntry) code() Code {
	if e.name == "" {
		return Code{}
	}
	frame := stacks.Frame{Function: e.name}
	if parts := v8Function.FindStringSubmatch(e.name); parts != nil {
		frame.Function, frame.File = parts[1], parts[2]
		frame.StartLine, _ = strconv.Atoi(parts[3])
		if frame.Function == "" {
			frame.Function = "(anonymous)"
		}
	}
	return newCode([]stacks.Frame{frame}, Other)
}
