package bpf

import "golang.org/x/sys/unix"

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64 -type message -type message_kind probes c/probes.bpf.c -- -DARCH=amd64 -mcpu=v3 -nostdinc -Wall -Wextra -Wno-unused-parameter -Werror -I../internal/capture/wire

// returnProbeSyscall is the system call that a return probe makes from Linux 6.11.
const returnProbeSyscall = unix.SYS_URETPROBE
