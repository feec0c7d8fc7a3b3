// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// The System V calling convention on x86-64, as a probe sees it.
#pragma once

#include "capture.h"
#include "kernel.h"

struct pt_regs {
    u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags;
    u64 sp, ss;
};

INLINE void register_arguments(const struct pt_regs *regs, u64 *words) {
    words[0] = regs->di;
    words[1] = regs->si;
    words[2] = regs->dx;
    words[3] = regs->cx;
    words[4] = regs->r8;
    words[5] = regs->r9;
}

INLINE u64 call_result(const struct pt_regs *regs) {
    return regs->ax;
}

struct thread_struct {
    unsigned long fsbase;
} RELOCATED;

// The loader ignores the suffix, so this is another view of task_struct.
struct task_struct___amd64 {
    struct thread_struct thread;
} RELOCATED;

INLINE u64 thread_pointer(void) {
    return ((struct task_struct___amd64 *)bpf_get_current_task_btf())->thread.fsbase;
}

#define PTHREAD_SELF() thread_pointer()

// At a function's entry: the caller's stack pointer, which is also where stack arguments begin.
INLINE u64 caller_sp(const struct pt_regs *regs) {
    return regs->sp + sizeof(u64);
}

// At a function's entry, its caller's frame without the pc, which costs a read.
INLINE struct frame frame_at_entry(const struct pt_regs *regs) {
    return (struct frame){.sp = caller_sp(regs), .bp = regs->bp, .bx = regs->bx};
}

// After a function's return the registers are its caller's.
INLINE struct frame frame_at_return(const struct pt_regs *regs) {
    return (struct frame){.pc = regs->ip - 1, .sp = regs->sp, .bp = regs->bp, .bx = regs->bx};
}
