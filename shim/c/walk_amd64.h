// The part of the stack walk that is particular to x86-64. walk.c defines what it uses.
#pragma once

// A plain rule is packed into the bits below TAG_SHIFT.
enum { BX_SHIFT = 0, BP_SHIFT = 6, FRAME_SHIFT = 12, FROM_BP = 1 << 27, TAG_SHIFT = 28 };

INLINE u64 pack_plain_rule(const struct rule *rule) {
    return (rule->cfa_base == BASE_BP ? FROM_BP : 0) | (u64)rule->cfa_offset / 8 << FRAME_SHIFT |
           -rule->bp_offset / 8 << BP_SHIFT | -rule->bx_offset / 8 << BX_SHIFT;
}

// Walks frames for as long as they have local rules and lie in the thread's own stack. Nearly all
// do, and one bounds check then covers all of a frame's loads.
static u32 walk_plain_frames(const struct memory *memory, struct frame *from,
                             struct python_anchors *anchors, u64 *frames, u32 count) {
    typedef const u64 __attribute__((aligned(1), may_alias)) word;
    struct frame frame = *from;
    u64 high = frame.sp >= memory->low ? memory->high : 0;
    while (count < MAX_FRAMES) {
        u64 packed = READ_ONCE(*local_slot(frame.pc));
        u64 cfa = (packed & FROM_BP ? frame.bp : frame.sp) +
                  (packed >> FRAME_SHIFT) % PLAIN_FRAME_WORDS * sizeof(u64);
        long bp_slot = (packed >> BP_SHIFT) % PLAIN_SLOT_WORDS;
        long bx_slot = (packed >> BX_SHIFT) % PLAIN_SLOT_WORDS;
        long lowest = bp_slot > bx_slot ? bp_slot : bx_slot;
        if (packed >> TAG_SHIFT != frame.pc >> LOCAL_BITS || !packed || cfa > high ||
            cfa < frame.sp + (lowest ? lowest : 1) * sizeof(u64))
            break;
        word *top = (word *)cfa;
        u64 caller = top[-1];
        if (!caller)
            break;
        frames[count++] = frame.pc | (python_runs_group(anchors, frame.sp, cfa) ? PYTHON_GROUP : 0);
        // Loading what may not be needed costs less than a branch that cannot be predicted.
        u64 bp = READ_ONCE(top[-(bp_slot ? bp_slot : 1)]);
        u64 bx = READ_ONCE(top[-(bx_slot ? bx_slot : 1)]);
        frame = (struct frame){caller - 1, cfa, bp_slot ? bp : frame.bp, bx_slot ? bx : frame.bx};
    }
    *from = frame;
    return count;
}

// The rule for the frame in which entry_amd64.S waits for a hooked function to return.
#define WRAPPER_RULE                                                                               \
    ((struct rule){.kind = RULE_CALL,                                                              \
                   .cfa_base = BASE_BP,                                                            \
                   .cfa_offset = 16,                                                               \
                   .return_base = BASE_CFA,                                                        \
                   .return_offset = -8,                                                            \
                   .bp_base = BASE_CFA,                                                            \
                   .bp_offset = -16})
