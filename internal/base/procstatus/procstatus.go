// Package procstatus reads /proc/PID/status. The parser in prometheus/procfs
// leaves out fields that vramprof needs, such as Seccomp and TracerPid.
package procstatus

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Status is the text of the file. It is empty if the file could not be read.
type Status string

// Read returns the status of a process or a thread.
func Read(id int) Status {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", id))
	return Status(text)
}

// Words returns the values of a field, or none if the field is missing.
func (s Status) Words(field string) []string {
	_, rest, _ := strings.Cut(string(s), "\n"+field+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

// Number returns the first value of a field, or -1 if the field is missing.
func (s Status) Number(field string) int {
	if words := s.Words(field); len(words) > 0 {
		if n, err := strconv.Atoi(words[0]); err == nil {
			return n
		}
	}
	return -1
}
