package bpf

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64 -type message -type message_kind probes c/probes.bpf.c -- -mcpu=v3 -nostdinc -Wall -Wextra -Wno-unused-parameter -Werror -I../internal/capture/wire
