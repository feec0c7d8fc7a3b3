// The part of the stack walk that is particular to x86-64. walk.c defines what it uses.
#pragma once

// A plain rule is packed into the bits below TAG_SHIFT.
enum { BX_SHIFT = 0, BP_SHIFT = 6, FRAME_SHIFT = 12, FROM_BP = 1 << 27, TAG_SHIFT = 28 };

INLINE u64 pack_plain_rule(const struct rule *rule) {
    return (rule->cfa_base == BASE_BP ? FROM_BP : 0) | (u64)rule->cfa_offset / 8 << FRAME_SHIFT |
           -rule->bp_offset / 8 << BP_SHIFT | -rule->bx_offset / 8 << BX_SHIFT;
}

// A walk's trail, and where on the stack it found the present value of bp.
struct tracker {
    struct trail trail;
    u64 bp_address;
};

// entry_amd64.S has pushed bp just below the return address.
INLINE struct tracker begin_tracking(const struct frame *frame,
                                     const struct python_anchors *anchors, u64 rest) {
    u64 bp_address = frame->sp - 2 * sizeof(u64);
    return (struct tracker){begin_trail(bp_address, frame->pc, anchors, rest), bp_address};
}

INLINE void track_return_address(struct tracker *tracker, const struct frame *frame) {
    extend_trail(&tracker->trail, frame->sp - sizeof(u64), frame->pc + 1);
}

// Adds what a step from one frame to its caller has depended on. bp_offset is 0 if bp was not
// saved.
INLINE void track_step(struct tracker *tracker, const struct frame *frame,
                       const struct frame *caller, int is_from_bp, long bp_offset) {
    if (is_from_bp)
        extend_trail(&tracker->trail, tracker->bp_address, frame->bp);
    if (bp_offset)
        tracker->bp_address = caller->sp + bp_offset;
    track_return_address(tracker, caller);
}

INLINE void track_rule(struct tracker *tracker, const struct frame *frame,
                       const struct frame *caller, const struct rule *rule) {
    if (rule->traits & RULE_PLAIN)
        track_step(tracker, frame, caller, rule->cfa_base == BASE_BP, rule->bp_offset);
    else
        tracker->trail.is_broken = 1;
}

// Walks frames for as long as they have local rules and lie in the thread's own stack. Nearly all
// do, and one bounds check then covers all of a frame's loads.
INLINE u32 walk_plain_frames(const struct memory *memory, struct frame *from,
                             struct python_anchors *anchors, struct tracker *tracker, u64 *frames,
                             u32 count) {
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
        struct frame next = {caller - 1, cfa, bp_slot ? bp : frame.bp, bx_slot ? bx : frame.bx};
        track_step(tracker, &frame, &next, packed & FROM_BP, -bp_slot * sizeof(u64));
        frame = next;
    }
    *from = frame;
    return count;
}

// The rule for the frame in which entry_amd64.S waits for a hooked function to return.
#define WRAPPER_RULE                                                                               \
    ((struct rule){.kind = RULE_CALL,                                                              \
                   .traits = RULE_PLAIN,                                                           \
                   .cfa_base = BASE_BP,                                                            \
                   .cfa_offset = 16,                                                               \
                   .return_base = BASE_CFA,                                                        \
                   .return_offset = -8,                                                            \
                   .bp_base = BASE_CFA,                                                            \
                   .bp_offset = -16})
