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

// Returns the digest of a record's words from some position on. It is the same wherever they begin.
static u64 digest_from(const struct stacked_record *out, u64 first) {
    u64 sum = 0;
    for (u64 i = first; i < out->record.frame_count; i++)
        sum += digest_term(out->frames[i], i - first);
    return sum;
}

// Takes a record whose frames have this digest.
static void finish_stack(const struct connection *self, struct memory *memory, u64 caller,
                         const struct hook *hook, struct stacked_record *out, struct labels *labels,
                         u64 digest) {
    u32 count = out->record.frame_count;
    if (labels)
        find_shape(memory, out->frames, count, labels);
    if (hook->flags & HOOK_OP_NAME)
        append_op_name(self, memory, caller, out);
    abbreviate(&out->record, rules, digest_term(digest, digest_from(out, count)));
}

void append_stack(const struct connection *self, struct memory *memory, struct frame frame,
                  const struct hook *hook, struct stacked_record *out, struct labels *labels) {
    struct python_anchors anchors;
    u32 python_count = walk_python(self, memory, &anchors, out->frames, labels);
    out->record.frame_count = python_count;
    u64 python = digest_from(out, 0);

    struct tracker tracker = begin_tracking(&frame, &anchors);
    u32 count = MAX_FRAMES_WITH_OP - python_count;
    u64 retraced = retrace(&tracker.trail, memory, &out->frames[python_count], &count);
    if (retraced) {
        out->record.frame_count += count;
        finish_stack(self, memory, frame.pc, hook, out, labels, digest_term(retraced, python));
        if (out->record.flags & RECORD_ABBREVIATED)
            return;
        // vramprof does not know this stack, and so needs its frames.
        out->record.frame_count = python_count;
    }

    int is_whole = walk_stack(self, memory, frame, &anchors, &tracker, out);
    u64 native = digest_from(out, python_count);
    if (!is_whole)
        out->record.flags |= RECORD_TRUNCATED;
    else if (!retraced)
        keep_trail(&tracker.trail, native);
    finish_stack(self, memory, frame.pc, hook, out, labels, digest_term(native, python));
}
