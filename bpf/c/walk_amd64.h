// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// The part of the stack walk that is particular to x86-64.
#pragma once

#include "state.h"

enum { MAX_RETURN_PROBES = 8 };

// A pending return probe has replaced the return address in its slot. The kernel has the real one.
INLINE void undo_return_probe(struct frame *frame, u64 slot) {
    struct return_instance *probe = bpf_get_current_task_btf()->utask->return_instances;
    for (int i = 0; i < MAX_RETURN_PROBES && probe; i++, probe = probe->next) {
        if (probe->stack == slot) {
            frame->pc = probe->orig_ret_vaddr - 1;
            return;
        }
    }
}

// Completes what frame_at_entry gave.
INLINE void find_caller(struct frame *frame) {
    u64 slot = frame->sp - sizeof(u64);
    read_memory(0, &frame->pc, slot, sizeof frame->pc);
    frame->pc--;
    undo_return_probe(frame, slot);
}

// The fast path of step_frame, for a plain rule. It returns 0 and changes nothing if the frame is
// not inside the window, or if it returns to the trampoline of a return probe.
INLINE int step_plain_frame(const struct memory *window, struct frame *frame,
                            const struct rule *rule, const u64 *trampoline) {
    u64 sp = frame->sp, cfa = (rule->cfa_base == BASE_BP ? frame->bp : sp) + rule->cfa_offset;
    u64 bp_slot = cfa + rule->bp_offset, bx_slot = cfa + rule->bx_offset, slot = cfa - sizeof(u64);
    u64 start = window->address;
    u64 outside = (slot ^ start) | (bp_slot - !rule->bp_offset ^ start) |
                  (bx_slot - !rule->bx_offset ^ start);
    u64 caller = window_word(window, slot);
    if (outside >= WINDOW_BYTES || !start || cfa % sizeof(u64) || cfa == sp || !caller ||
        caller == *trampoline)
        return 0;
    if (rule->bp_offset)
        frame->bp = window_word(window, bp_slot);
    if (rule->bx_offset)
        frame->bx = window_word(window, bx_slot);
    frame->pc = caller - 1;
    frame->sp = cfa;
    return 1;
}
