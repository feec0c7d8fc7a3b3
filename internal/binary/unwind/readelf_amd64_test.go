package unwind_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/binary/unwind"
)

// oracleRow is a row that readelf prints, with the addresses that it covers.
type oracleRow struct {
	first, last uint64
	signal      bool
	columns     map[string]string
}

var (
	cieLine      = regexp.MustCompile(`^(\w+) \w+ \w+ CIE "(\w*)"`)
	fdeLine      = regexp.MustCompile(`FDE cie=(\w+) pc=(\w+)\.\.(\w+)`)
	registerName = regexp.MustCompile(` \(\w+\)`)
)

func hex(s string) uint64 {
	n, _ := strconv.ParseUint(s, 16, 64)
	return n
}

func readelfRows(t *testing.T, path string) []oracleRow {
	var rows []oracleRow
	cies := make(map[string]oracleRow)
	out := elftest.Run(t, "readelf", "--debug-dump=no-follow-links", "--debug-dump=frames-interp", path)
	for record := range strings.SplitSeq(out, "\n\n") {
		lines := strings.Split(strings.TrimSpace(record), "\n")
		table := parseTable(lines[1:])
		if m := cieLine.FindStringSubmatch(lines[0]); m != nil {
			common := oracleRow{signal: strings.Contains(m[2], "S")}
			if len(table) > 0 {
				common.columns = table[0].columns
			}
			cies[m[1]] = common
		}
		m := fdeLine.FindStringSubmatch(lines[0])
		if m == nil {
			continue
		}
		if len(table) == 0 {
			table = []oracleRow{{first: hex(m[2]), columns: cies[m[1]].columns}}
		}
		for i, row := range table {
			end := hex(m[3])
			if i+1 < len(table) {
				end = min(end, table[i+1].first)
			}
			if row.last, row.signal = end-1, cies[m[1]].signal; end > row.first {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func parseTable(lines []string) []oracleRow {
	var rows []oracleRow
	for i := 1; i < len(lines); i++ {
		cells := strings.Fields(registerName.ReplaceAllString(lines[i], ""))
		row := oracleRow{first: hex(cells[0]), columns: make(map[string]string)}
		for j, name := range strings.Fields(lines[0]) {
			row.columns[name] = cells[j]
		}
		rows = append(rows, row)
	}
	return rows
}

func parseSlot(cell string) unwind.Slot {
	for prefix, base := range map[string]unwind.Base{"c": unwind.CFA, "rsp": unwind.SP, "rbp": unwind.BP, "rbx": unwind.BX} {
		if rest, ok := strings.CutPrefix(cell, prefix); ok {
			offset, _ := strconv.Atoi(rest)
			return unwind.Slot{Base: base, Offset: int32(offset)}
		}
	}
	return unwind.Slot{Base: unwind.Lost}
}

// holds says whether a slot agrees with readelf, which prints "u" for both an
// undefined register and one with no rule yet, and "exp" for any expression.
func holds(slot unwind.Slot, cell string) bool {
	switch cell {
	case "", "s":
		return slot == unwind.Slot{}
	case "u":
		return slot == unwind.Slot{} || slot == unwind.Slot{Base: unwind.Lost}
	case "exp":
		return slot.Base != unwind.Unchanged
	}
	return slot == parseSlot(cell)
}

func (row oracleRow) allows(rule unwind.Rule) bool {
	cfa, ra, sp := row.columns["CFA"], row.columns["ra"], row.columns["rsp"]
	switch {
	case ra == "u":
		return rule == unwind.Rule{Kind: unwind.Outermost}
	case cfa != "exp" && parseSlot(cfa).Base == unwind.Lost,
		ra != "exp" && parseSlot(ra).Base == unwind.Lost,
		cfa != "exp" && sp != "" && sp != "u" && sp != "v+0":
		return rule == unwind.Rule{}
	}
	kind := unwind.Call
	if row.signal {
		kind = unwind.Signal
	}
	return rule.Kind == kind && holds(rule.CFA, cfa) && (cfa == "exp" || !rule.Indirect) &&
		holds(rule.Return, ra) && holds(rule.BP, row.columns["rbp"]) && holds(rule.BX, row.columns["rbx"])
}

func checkAgainstReadelf(t *testing.T, path string, table *unwind.Table) {
	rows := readelfRows(t, path)
	if len(rows) < 10 {
		t.Fatalf("readelf printed only %d rows", len(rows))
	}
	wrong, beforeTrampoline := 0, 0
	for _, row := range rows {
		for _, address := range []uint64{row.first, row.last} {
			rule := table.Rule(address)
			switch {
			case row.allows(rule):
			case address == row.last && rule.Kind == unwind.Outermost && beforeTrampoline == 0:
				beforeTrampoline++
			default:
				t.Errorf("%#x: got %+v, want %v", address, rule, row.columns)
				if wrong++; wrong == 10 {
					t.FailNow()
				}
			}
		}
	}
	t.Logf("%d rows", len(rows))
}

func TestSystemLibrariesAgreeWithReadelf(t *testing.T) {
	for _, name := range []string{"libc.so.6", "ld-linux-x86-64.so.2", "libstdc++.so.6"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := elftest.SystemLibrary(t, name)
			checkAgainstReadelf(t, path, unwind.NewTable(elftest.Open(t, path)))
		})
	}
}

func TestProgramsAgreeWithReadelf(t *testing.T) {
	for name, command := range map[string]string{
		"optimised":              "gcc -O2 -fomit-frame-pointer",
		"frame pointers":         "gcc -O0 -no-pie",
		"static":                 "gcc -O2 -static",
		"no header":              "gcc -O2 -Wl,--no-eh-frame-hdr",
		"debug_frame":            "gcc -O2 -g -fno-asynchronous-unwind-tables",
		"compressed debug_frame": "gcc -O2 -g -gz -fno-asynchronous-unwind-tables",
		"clang debug_frame":      "clang-19 -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables",
		"clang with lld":         "clang-19 -O2 --ld-path=",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := append(strings.Fields(command), "testdata/frames.c")
			if strings.HasSuffix(command, "=") {
				args[len(args)-2] += testenv.Tool(t, "ld.lld-19")
			}
			path := elftest.Build(t, args[0], args[1:]...)
			checkAgainstReadelf(t, path, unwind.NewTable(elftest.Open(t, path)))
		})
	}
}

func TestNeedsNoSectionHeaders(t *testing.T) {
	path := elftest.Build(t, "gcc", "-O2", "testdata/frames.c")
	image := elftest.WithoutSections(elftest.Read(t, path))
	checkAgainstReadelf(t, path, unwind.NewTable(elftest.Load(t, image)))
}
