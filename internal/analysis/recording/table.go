package recording

import (
	"encoding/binary"
	"errors"
)

// A table is rows of signed varints. The first of each row is an index, stored
// as its difference from the row before.
const (
	amountColumns   = 2 // objects, bytes
	changeColumns   = 2 * amountColumns
	rangeColumns    = 4 * amountColumns
	progressColumns = 5
)

type tableWriter struct {
	data     []byte
	previous int
}

func (t *tableWriter) row(index int, values ...int64) {
	t.data = binary.AppendVarint(t.data, int64(index-t.previous))
	for _, value := range values {
		t.data = binary.AppendVarint(t.data, value)
	}
	t.previous = index
}

var errBadTable = errors.New("a table is cut short, or refers to nothing")

// rowsIn counts the rows of a table. Only the last byte of a varint has no high bit.
func rowsIn(data []byte, columns int) int {
	values := 0
	for _, b := range data {
		values += int(^b >> 7)
	}
	return values / (1 + columns)
}

// eachRow checks that every index is below limit.
func eachRow(data []byte, columns, limit int, visit func(index int, values []int64)) error {
	if len(data) == 0 {
		return nil // most tables are empty, and the row below is allocated
	}
	var row [1 + rangeColumns]int64
	for index := int64(0); len(data) > 0; {
		for i := range 1 + columns {
			// Most numbers take one byte, and this loop is most of the time that a long recording takes to read.
			if len(data) > 0 && data[0] < 0x80 {
				row[i], data = int64(data[0]>>1)^-int64(data[0]&1), data[1:]
				continue
			}
			value, n := binary.Varint(data)
			if n <= 0 {
				return errBadTable
			}
			row[i], data = value, data[n:]
		}
		if index += row[0]; index < 0 || index >= int64(limit) {
			return errBadTable
		}
		visit(int(index), row[1:1+columns])
	}
	return nil
}
