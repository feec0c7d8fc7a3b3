package bpf

/*
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fork.h"

static __attribute__((noinline)) void probe_target(void) {
    __asm__ volatile("nop" ::: "memory");
}

static uintptr_t probe_target_address(void) {
    return (uintptr_t)probe_target;
}

// Forks a child that waits for a byte, forbids one system call and calls probe_target.
static int fork_test_child(int reader, int writer, unsigned forbidden) {
    int pid = fork_with_signals_blocked();
    if (pid != 0)
        return pid;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, forbidden, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    char byte;
    close(writer);
    if (read(reader, &byte, 1) == 1 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        probe_target();
    _exit(0);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/target/space"
)

// killedByFilter is a feature probe. From Linux 6.11 a return probe makes a system call, and some kernels let
// a seccomp filter kill the process for it. This tries that on a child of our own, whose filter forbids the
// given system call.
func killedByFilter(l linker, forbidden int) (bool, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return false, err
	}
	defer reader.Close()
	defer writer.Close()
	pid, err := C.fork_test_child(C.int(reader.Fd()), C.int(writer.Fd()), C.unsigned(forbidden))
	if pid < 0 {
		return false, fmt.Errorf("fork: %w", err)
	}
	probe, err := probeTestChild(l, uint32(pid))
	if err == nil {
		defer l.unlink(probe)
		_, err = writer.Write([]byte{1})
	}
	writer.Close()
	var status unix.WaitStatus
	for {
		if _, waitErr := unix.Wait4(int(pid), &status, 0, nil); !errors.Is(waitErr, unix.EINTR) {
			return status.Signaled(), errors.Join(err, waitErr)
		}
	}
}

func probeTestChild(l linker, pid uint32) (probes, error) {
	own, err := space.Read(uint32(os.Getpid()), nil)
	if err != nil {
		return nil, err
	}
	defer own.Release()
	address := uint64(C.probe_target_address())
	m := own.Find(address)
	if m == nil || m.Module == nil {
		return nil, errors.New("cannot read vramprof's own executable")
	}
	offset, _ := m.Module.ELF.Offset(address - m.Bias)
	program, err := emptyProgram(l.attachType())
	if err != nil {
		return nil, err
	}
	defer program.Close()
	return l.link(m.Module, program, pid, nil, []place{{offset: offset}})
}
