package gpu

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

// namesOf reads the names of processes. It does not read their command lines, which may hold secrets.
func namesOf(processes map[uint32]uint64) map[uint32]string {
	names := make(map[uint32]string, len(processes))
	for pid := range processes {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		names[pid] = strings.TrimSuffix(string(name), "\n")
	}
	return names
}

// HasHostPIDs reports whether vramprof runs in the host's PID namespace. Every driver then lists the PIDs that /proc has.
var HasHostPIDs = sync.OnceValue(func() bool {
	const initial = "pid:[4026531836]" // PROC_PID_INIT_INO in Linux
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace == initial
})
