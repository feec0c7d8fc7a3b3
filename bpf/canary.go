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

static __attribute__((noinline)) void canary(void) {
    __asm__ volatile("nop" ::: "memory");
}

static uintptr_t canary_address(void) {
    return (uintptr_t)canary;
}

// Forks a child that waits for a byte, forbids one system call and calls canary.
static int fork_canary(int gate, int gate_writer, unsigned forbidden) {
    int pid = fork_deaf();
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
    close(gate_writer);
    if (read(gate, &byte, 1) == 1 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        canary();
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

// killedByFilter tries a return probe on a child of our own, whose seccomp
// filter forbids a system call. From Linux 6.11 the probe makes one, and some
// kernels let the filter kill the process for it.
func killedByFilter(l linker, forbidden int) (bool, error) {
	gate, gateWriter, err := os.Pipe()
	if err != nil {
		return false, err
	}
	defer gate.Close()
	defer gateWriter.Close()
	pid, err := C.fork_canary(C.int(gate.Fd()), C.int(gateWriter.Fd()), C.unsigned(forbidden))
	if pid < 0 {
		return false, fmt.Errorf("fork: %w", err)
	}
	probe, err := probeCanary(l, uint32(pid))
	if err == nil {
		defer l.unlink(probe)
		_, err = gateWriter.Write([]byte{1})
	}
	gateWriter.Close()
	var status unix.WaitStatus
	for {
		if _, waitErr := unix.Wait4(int(pid), &status, 0, nil); !errors.Is(waitErr, unix.EINTR) {
			return status.Signaled(), errors.Join(err, waitErr)
		}
	}
}

func probeCanary(l linker, pid uint32) (probes, error) {
	own, err := space.Read(uint32(os.Getpid()), nil)
	if err != nil {
		return nil, err
	}
	address := uint64(C.canary_address())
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
