package source

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// ProcessName returns the name that ps shows, but not cut to 15 bytes.
func ProcessName(pid uint32) string {
	comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	name := strings.TrimSuffix(string(comm), "\n")
	const commBytes = 15
	if len(name) == commBytes {
		for _, word := range nulSeparated(pid, "cmdline") {
			if base := filepath.Base(word); strings.HasPrefix(base, name) {
				return base
			}
		}
	}
	return name
}

// Stat reads a process's state and start time.
func Stat(pid uint32) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(int(pid))
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

// ClockTick is the unit of a process's start time.
const ClockTick = 10 * time.Millisecond

// TicksSinceBoot returns the start time of a process that starts now.
func TicksSinceBoot() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return uint64(time.Duration(now.Nano()) / ClockTick)
}

// CommandLine returns a process's arguments.
func CommandLine(pid uint32) []string { return nulSeparated(pid, "cmdline") }

// InitialEnvironment returns the variables that a process was started with.
func InitialEnvironment(pid uint32) []string { return nulSeparated(pid, "environ") }

func nulSeparated(pid uint32, file string) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return nil
	}
	// A program that renames itself fills the rest of its arguments with zeros.
	if text = bytes.TrimRight(text, "\x00"); len(text) == 0 {
		return []string{}
	}
	return strings.Split(string(text), "\x00")
}

// environment returns the process's variables, or nil if they cannot be read.
// Programs often set CUDA_VISIBLE_DEVICES themselves, which /proc does not
// show, so this follows the C library's own pointer where it can.
func (t *Tracee) environment() []string {
	if t.Space() == nil {
		return nil // it has ended
	}
	exe, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", t.PID))
	// If the program itself uses environ, the program has the copy of that variable that libc uses.
	for _, owns := range []func(path string) bool{
		func(path string) bool { return path == strings.TrimSuffix(exe, " (deleted)") },
		func(path string) bool { return hooks.IsCLibrary(filepath.Base(path)) },
	} {
		for i := range t.Space().Mappings {
			if m := &t.Space().Mappings[i]; m.Module != nil && owns(m.Path) {
				if env, found := environAt(&Pages{From: t.Memory}, m); found {
					return env
				}
			}
		}
	}
	return InitialEnvironment(t.PID)
}

func environAt(memory io.ReaderAt, m *space.Mapping) (env []string, found bool) {
	symbols, _ := m.Module.ELF.Symbols("environ")
	for _, s := range symbols {
		if s.Name != "environ" && s.Name != "__environ" {
			continue
		}
		list, err := ReadWord(memory, s.Address+m.Bias)
		if err != nil {
			return nil, true
		}
		if list == 0 {
			return nil, false // libc has not started
		}
		return ReadStrings(memory, list), true
	}
	return nil, false
}

const maxVariables = 1 << 16

// ReadStrings reads a list like environ, or returns nil.
func ReadStrings(memory io.ReaderAt, list uint64) []string {
	all := []string{}
	for i := range uint64(maxVariables) {
		address, err := ReadWord(memory, list+8*i)
		if err != nil {
			return nil
		}
		if address == 0 {
			break
		}
		all = append(all, ReadString(memory, address))
	}
	return all
}

// ReadWord reads a pointer of a traced process.
func ReadWord(memory io.ReaderAt, address uint64) (uint64, error) {
	var word [8]byte
	_, err := memory.ReadAt(word[:], int64(address))
	return binary.LittleEndian.Uint64(word[:]), err
}

// ReadString reads a C string of a traced process, or its first 4 KiB.
func ReadString(memory io.ReaderAt, address uint64) string {
	const short, longest = 256, 4096
	for size := short; ; size = longest {
		text := make([]byte, size)
		n, _ := memory.ReadAt(text, int64(address))
		if text, _, ends := bytes.Cut(text[:n], []byte{0}); ends || size == longest {
			return string(text)
		}
	}
}
