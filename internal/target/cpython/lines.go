package cpython

// lineFromIncrements reads co_lnotab: pairs that advance the offset, and from
// there on the line.
func lineFromIncrements(table string, line, offset int) int {
	for ; len(table) >= 2; table = table[2:] {
		if offset -= int(table[0]); offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineFromRanges reads the table of 3.10: pairs that give the length of a
// range of bytecode, and its line.
func lineFromRanges(table string, line, offset int) int {
	const noLine = 0x80
	for ; len(table) >= 2; table = table[2:] {
		found := 0
		if table[1] != noLine {
			line += int(int8(table[1]))
			found = line
		}
		if offset -= int(table[0]); offset < 0 {
			return found
		}
	}
	return 0
}

// The forms of an entry in a location table. Lower ones stay on their line.
const (
	formSameLine  = 10 // 11 and 12 advance by one line and by two
	formNoColumns = 13
	formLong      = 14
	formNoLine    = 15
)

// lineFromLocations reads the table of 3.11 and later. An entry's first byte,
// the only one with its top bit set, gives its form and the instructions that
// it covers.
func lineFromLocations(table string, line, offset int) int {
	for i := range len(table) {
		head := table[i]
		if head&0x80 == 0 {
			continue
		}
		form := int(head >> 3 & 0xf)
		switch {
		case form == formNoColumns || form == formLong:
			line += signedVarint(table[i+1:])
		case form >= formSameLine && form < formNoColumns:
			line += form - formSameLine
		}
		if offset -= codeUnit * (int(head&7) + 1); offset >= 0 {
			continue
		}
		if form == formNoLine {
			return 0
		}
		return line
	}
	return 0
}

// signedVarint reads groups of six bits, lowest first, with the sign in the
// lowest bit of all.
func signedVarint(data string) int {
	const more, maxGroups = 0x40, 6
	value := 0
	for i := range min(len(data), maxGroups) {
		group := data[i]
		value |= int(group&(more-1)) << (6 * i)
		if group&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
