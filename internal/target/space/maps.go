package space

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
)

const (
	vdsoPath      = "[vdso]"
	deletedSuffix = " (deleted)"
)

// region is one executable line of /proc/PID/maps.
type region struct {
	start, end, offset uint64
	device             string
	inode              uint64
	path               string
	writable           bool
}

// Range is a range of addresses that includes both ends.
type Range struct{ First, Last uint64 }

var everywhere = Range{0, math.MaxUint64}

// readRegions returns the regions that reach into a range, and those that follow
// it directly: a library can have code above the last address that is known of it.
func readRegions(path string, within Range) ([]region, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if regions, ok := queryRegions(file, within); ok {
		return regions, nil
	}
	return parseRegions(file, within)
}

// regionsBeyond is how many regions after a range are read with it.
const regionsBeyond = 2

// isComplete reports whether the regions so far, which are in order, are all that a range needs.
func (r Range) isComplete(regions []region) bool {
	return len(regions) >= regionsBeyond && regions[len(regions)-regionsBeyond].start > r.Last
}

// parseRegions keeps paths exactly, including spaces, and quickly skips the thousands of lines that are not
// executable. The kernel generates the text as it is read, and the newest libraries usually come first, so
// stopping early saves most of the work.
func parseRegions(text io.Reader, within Range) ([]region, error) {
	var regions []region
	lines := bufio.NewScanner(text)
	for !within.isComplete(regions) && lines.Scan() {
		line := lines.Bytes()
		_, permissions, _ := bytes.Cut(line, []byte(" "))
		if len(permissions) < 3 || permissions[2] != 'x' {
			continue
		}
		fields := strings.SplitN(string(line), " ", 6)
		if len(fields) < 5 {
			return nil, fmt.Errorf("unexpected mapping %q", line)
		}
		var err error
		number := func(text string, base int) uint64 {
			n, parseErr := strconv.ParseUint(text, base, 64)
			err = cmp.Or(err, parseErr)
			return n
		}
		start, end, _ := strings.Cut(fields[0], "-")
		r := region{
			start: number(start, 16), end: number(end, 16), offset: number(fields[2], 16),
			device: fields[3], inode: number(fields[4], 10), writable: permissions[1] == 'w',
		}
		if err != nil {
			return nil, fmt.Errorf("unexpected mapping %q: %w", line, err)
		}
		if len(fields) == 6 {
			r.path = strings.TrimSuffix(strings.TrimLeft(fields[5], " "), deletedSuffix)
		}
		if r.end > within.First {
			regions = append(regions, r)
		}
	}
	return regions, lines.Err()
}
