// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// The part of capture.h that is particular to x86-64, which is mainly the stack stepper.
#pragma once

// Keeps loads in order. The CPU does that by itself, so only the compiler must be told.
#define LOAD_FENCE() __asm__ volatile("" ::: "memory")

// glibc keeps the address of a thread's vector of thread-local storage (the DTV) at this offset
// from the thread pointer.
enum { DTV_OFFSET = 8 };

// The registers that rules refer to. One that was lost is 0, so a load through it fails.
struct frame {
    u64 pc; // inside the call instruction, or at the interrupted one
    u64 sp, bp, bx;
};

#define USER_ADDRESS_END (1ULL << 56)

INLINE u64 base_value(const struct frame *frame, u8 base, u64 cfa) {
    switch (base) {
    case BASE_CFA:
        return cfa;
    case BASE_SP:
        return frame->sp;
    case BASE_BP:
        return frame->bp;
    case BASE_BX:
        return frame->bx;
    }
    return 0;
}

INLINE u64 saved_register(struct memory *memory, u8 base, u64 address, u64 current) {
    u64 value = 0;
    if (base == BASE_UNCHANGED)
        return current;
    if (base != BASE_LOST)
        read_memory(memory, &value, address, sizeof value);
    return value;
}

// Moves frame to its caller. Returns where the return address was stored, or 0 if there is no
// way on.
INLINE u64 step_frame(struct memory *memory, struct frame *frame, const struct rule *rule) {
    if (rule->kind != RULE_CALL && rule->kind != RULE_SIGNAL)
        return 0;
    u64 cfa = base_value(frame, rule->cfa_base, 0) + rule->cfa_offset;
    if (rule->traits & RULE_INDIRECT && !read_memory(memory, &cfa, cfa, sizeof cfa))
        return 0;
    // The caller's stack may lie lower, after a signal stack or a goroutine's, but never here.
    if (cfa == frame->sp)
        return 0;

    u64 slot = base_value(frame, rule->return_base, cfa) + rule->return_offset;
    u64 pc = 0;
    if (!read_memory(memory, &pc, slot, sizeof pc) || !pc)
        return 0;
    u64 bp_slot = base_value(frame, rule->bp_base, cfa) + rule->bp_offset;
    u64 bx_slot = base_value(frame, rule->bx_base, cfa) + rule->bx_offset;
    frame->bp = saved_register(memory, rule->bp_base, bp_slot, frame->bp);
    frame->bx = saved_register(memory, rule->bx_base, bx_slot, frame->bx);
    frame->sp = cfa;
    frame->pc = pc - (rule->kind == RULE_CALL);
    return slot;
}
