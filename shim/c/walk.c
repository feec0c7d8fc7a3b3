// Walking the calling thread's stack.
#include "op_name.h"
#include "trail.h"

// The process's local copies of plain rules, in one word each. The shared cache has each rule of a
// stack on a different page, and a busy program does not have those pages in its TLB.
enum { LOCAL_BITS = 12, LOCAL_RULES = 1 << LOCAL_BITS };
static u64 local_rules[LOCAL_RULES];
static u32 local_epoch;

INLINE u64 *local_slot(u64 pc) {
    return &local_rules[(pc ^ pc >> LOCAL_BITS) % LOCAL_RULES];
}

#include ARCH_FILE(walk)

static void keep_locally(u64 pc, const struct rule *rule) {
    u64 tag = pc >> LOCAL_BITS;
    u64 packed = tag << TAG_SHIFT | pack_plain_rule(rule);
    if (rule->traits & RULE_PLAIN && packed >> TAG_SHIFT == tag)
        __atomic_store_n(local_slot(pc), packed, __ATOMIC_RELAXED);
}

static void drop_stale_rules(void) {
    u32 epoch = LOAD(rules->epoch);
    if (epoch == LOAD(local_epoch))
        return;
    for (int i = 0; i < LOCAL_RULES; i++)
        __atomic_store_n(&local_rules[i], 0, __ATOMIC_RELAXED);
    STORE(local_epoch, epoch);
}

static __attribute__((noinline)) struct rule rule_for(const struct connection *self, u64 pc) {
    struct rule rule;
    if (find_rule(rules, self->pid, pc, &rule))
        return rule;
    struct request request = {.kind = REQUEST_RULE, .ring = self->number, .arguments = {pc}};
    if (ask(&request) && find_rule(rules, self->pid, pc, &rule))
        return rule;
    return (struct rule){.kind = RULE_UNKNOWN};
}

// Appends the native frames, and returns whether the walk reached the end of the stack.
INLINE int walk_stack(const struct connection *self, struct memory *memory, struct frame frame,
                      struct python_anchors *anchors, struct tracker *tracker,
                      struct stacked_record *out) {
    drop_stale_rules();
    track_return_address(tracker, &frame);
    for (int steps = 0; steps < 2 * MAX_FRAMES; steps++) {
        out->record.frame_count = walk_plain_frames(memory, &frame, anchors, tracker, out->frames,
                                                    out->record.frame_count);
        if (out->record.frame_count >= MAX_FRAMES || !in_user_space(&frame))
            return 0;
        struct rule rule = WRAPPER_RULE;
        struct frame callee = frame;
        if (frame.pc != (u64)hook_returned - 1) {
            rule = rule_for(self, frame.pc);
            keep_locally(frame.pc, &rule);
            out->frames[out->record.frame_count++] = frame_address(&frame, &rule);
        }
        if (!step_frame(memory, &frame, &rule))
            return rule.kind == RULE_OUTERMOST;
        track_rule(tracker, &callee, &frame, &rule);
        if (python_runs_group(anchors, callee.sp, frame.sp))
            out->frames[out->record.frame_count - 1] |= PYTHON_GROUP;
    }
    return 0;
}

enum { MAX_FRAMES_WITH_OP = MAX_FRAMES - MAX_OP_NAME_WORDS - 1 };

// caller is an address in the framework's library.
static void append_op_name(const struct connection *self, struct memory *memory, u64 caller,
                           struct stacked_record *out) {
    struct rule answer = rule_for(self, OP_NAME_KEY | caller);
    u64 text = find_op_name(memory, &answer, thread_pointer()), words = 0;
    if (!text || out->record.frame_count > MAX_FRAMES_WITH_OP)
        return;
    for (int more = 1; more && words < MAX_OP_NAME_WORDS; words++)
        more = load_text_word(memory, &out->frames[out->record.frame_count++], text, words);
    out->frames[out->record.frame_count++] = words;
    out->record.flags |= RECORD_OP_NAME;
}

INLINE u64 digest_sum(const struct stacked_record *out) {
    u64 sum = 0;
    for (u64 i = 0; i < out->record.frame_count; i++)
        sum += digest_term(out->frames[i], i);
    return sum;
}

// Returns a hash of the Python frames and the op's name. Of the name, only its flag stays.
INLINE u64 digest_rest(const struct connection *self, struct memory *memory, u64 caller,
                       const struct hook *hook, struct stacked_record *out) {
    u16 count = out->record.frame_count;
    if (hook->flags & HOOK_OP_NAME)
        append_op_name(self, memory, caller, out);
    u64 sum = digest_sum(out);
    out->record.frame_count = count;
    return sum;
}

void append_stack(const struct connection *self, struct memory *memory, struct frame frame,
                  const struct hook *hook, struct stacked_record *out, struct labels *labels) {
    struct python_anchors anchors;
    struct record *record = &out->record;
    record->frame_count = walk_python(self, memory, &anchors, out->frames, labels);
    struct tracker tracker =
        begin_tracking(&frame, &anchors, digest_rest(self, memory, frame.pc, hook, out));

    u64 *native = &out->frames[record->frame_count];
    u32 count = MAX_FRAMES_WITH_OP - record->frame_count;
    if ((record->digest = retrace(&tracker.trail, memory, native, &count))) {
        if (labels)
            find_shape(memory, native, count, labels);
        record->flags |= RECORD_ABBREVIATED;
        record->frame_count = 0;
        return;
    }

    record->flags &= ~RECORD_OP_NAME;
    if (!walk_stack(self, memory, frame, &anchors, &tracker, out))
        record->flags |= RECORD_TRUNCATED;
    if (labels)
        find_shape(memory, out->frames, record->frame_count, labels);
    if (hook->flags & HOOK_OP_NAME)
        append_op_name(self, memory, frame.pc, out);
    abbreviate(record, rules, digest_sum(out));
    if (record->flags & RECORD_ABBREVIATED && !(record->flags & RECORD_TRUNCATED))
        keep_trail(&tracker.trail, record->digest);
}
