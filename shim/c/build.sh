#!/bin/sh
# Builds the shim for an architecture, given as Go's name for it and clang's target.
# The same compiler and linker give the same bytes.
set -eu
cd "$(dirname "$0")"
export LC_ALL=C
clang-19 --target="$2" -DARCH="$1" -std=gnu11 -O2 -Wall -Wextra -Werror \
    -ffreestanding -nostdinc -nostdlib -mgeneral-regs-only -fno-stack-protector -fno-ident \
    -fasynchronous-unwind-tables -fPIC -fvisibility=hidden -ftls-model=initial-exec -I../../internal/capture/wire \
    -shared --ld-path="$(command -v ld.lld-19)" -Wl,-z,defs,-z,now,--hash-style=both,--build-id=sha1 \
    -o "../shim_$1.so" ./*.c ./*_"$1".S
llvm-strip-19 --strip-debug --remove-section=.comment "../shim_$1.so"
chmod 644 "../shim_$1.so"
