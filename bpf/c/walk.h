// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Walking the traced thread's stack with the cached rules.
#pragma once

#include "op_name.h"
#include "python_source.h"
#include "wait.h"
#include ARCH_FILE(walk)

// Older verifiers forget a bound that was tested before the value was spilled.
INLINE u64 *frame_word(struct thread *thread, u64 index) {
    OPAQUE(index);
    return &thread->frames[index % MAX_FRAMES];
}

// The kernel catches a bad address. The window may be null.
INLINE int read_memory(struct memory *window, u64 *value, u64 address, u32 size) {
    *value = 0;
    u64 start = address & -(u64)WINDOW_BYTES;
    if (window && size == sizeof(u64) && start && address % sizeof(u64) == 0) {
        if (window->address != start) {
            window->address = bpf_copy_from_user(window->words, WINDOW_BYTES, start) ? 0 : start;
            if (!window->address)
                return 0;
        }
        *value = window_word(window, address);
        return 1;
    }
    return !(size == sizeof(u32) ? bpf_copy_from_user(value, sizeof(u32), address)
                                 : bpf_copy_from_user(value, sizeof(u64), address));
}

struct walk {
    struct thread *thread;
    const struct cache *cache;
    u64 text;
};

// Looks in the cache. On a miss, it asks vramprof and waits.
INLINE void rule_for(const struct walk *walk, u64 key, struct rule *rule) {
    const struct member *self = &walk->thread->self;
    if (!find_rule(walk->cache, self->pid, key, rule) &&
        !(ask(MESSAGE_RULE, self, key, 0) && find_rule(walk->cache, self->pid, key, rule)))
        *rule = (struct rule){.kind = RULE_UNKNOWN};
}

// Takes a frame if it is plain, cached and inside the window, as nearly all are. Only the first way
// of a set is tried, since each branch multiplies the verifier's work.
INLINE int walk_plain_frame(const struct walk *walk) {
    struct thread *thread = walk->thread;
    struct frame *frame = &thread->frame;
    u64 depth = thread->record.frame_count, pc = frame->pc, sp = frame->sp;
    u32 pid = thread->self.pid;
    const struct rule_entry *entry = &walk->cache->sets[rule_set_index(pid, pc)].ways[0];
    struct rule rule;
    if (depth >= MAX_FRAMES || !read_entry(entry, pid, pc, &rule) || !(rule.traits & RULE_PLAIN))
        return 0;
    if (!step_plain_frame(&thread->window, frame, &rule, &thread->trampoline))
        return 0;
    *frame_word(thread, depth) =
        pc | (python_runs_group(&thread->anchors, sp, frame->sp) ? PYTHON_GROUP : 0);
    thread->record.frame_count = depth + 1;
    return 1;
}

// Each step of bpf_loop is a call, which the kernel's CPU mitigations make expensive.
enum { FRAMES_PER_STEP = 4, WORDS_PER_STEP = 16 };

static long walk_frames(u64 unused, struct walk *walk) {
    struct thread *thread = walk->thread;
    int plain = 0;
    while (plain < FRAMES_PER_STEP && walk_plain_frame(walk))
        plain++;
    if (plain == FRAMES_PER_STEP)
        return 0;

    u64 depth = thread->record.frame_count;
    struct frame *frame = &thread->frame;
    if (depth >= MAX_FRAMES || !in_user_space(frame))
        return 1;

    struct rule rule = {.kind = RULE_UNKNOWN};
    rule_for(walk, frame->pc, &rule);
    *frame_word(thread, depth) = frame_address(frame, &rule);
    thread->record.frame_count = depth + 1;
    thread->walk_complete = rule.kind == RULE_OUTERMOST;

    u64 sp = frame->sp;
    u64 slot = step_frame(&thread->window, frame, &rule);
    if (!slot)
        return 1;
    if (python_runs_group(&thread->anchors, sp, frame->sp))
        *frame_word(thread, depth) |= PYTHON_GROUP;
    if (frame->pc + 1 == thread->trampoline)
        undo_return_probe(frame, slot);
    return 0;
}

INLINE void walk_stack(struct walk *walk) {
    struct thread *thread = walk->thread;
    thread->walk_complete = 0;
    thread->trampoline = bpf_get_current_task_btf()->mm->uprobes_state.xol_area->vaddr;
    bpf_loop(MAX_FRAMES, walk_frames, walk, 0);
    if (!thread->walk_complete)
        thread->record.flags |= RECORD_TRUNCATED;
}

static long copy_text_word(u64 i, struct walk *walk) {
    u64 at = walk->thread->record.frame_count++;
    return at >= MAX_FRAMES || !load_text_word(0, frame_word(walk->thread, at), walk->text, i) ? 1
                                                                                               : 0;
}

// Appends the op's name to a record with a stack. caller is an address in the framework's library.
INLINE void append_op_name(struct walk *walk, u64 caller) {
    struct thread *thread = walk->thread;
    struct rule answer = {0};
    rule_for(walk, OP_NAME_KEY | caller, &answer);
    walk->text = find_op_name(0, &answer, thread_pointer());
    if (!walk->text || thread->record.frame_count >= MAX_FRAMES - MAX_OP_NAME_WORDS)
        return;
    u64 words = bpf_loop(MAX_OP_NAME_WORDS, copy_text_word, walk, 0);
    thread->frames[thread->record.frame_count++ % MAX_FRAMES] = words;
    thread->record.flags |= RECORD_OP_NAME;
}

static long digest_words(u64 step, struct walk *walk) {
    struct thread *thread = walk->thread;
    u64 first = step * WORDS_PER_STEP % MAX_FRAMES, sum = 0;
    for (u64 i = first; i < first + WORDS_PER_STEP && i < thread->record.frame_count; i++)
        sum += digest_term(thread->frames[i % MAX_FRAMES], i);
    thread->digest_sum += sum;
    return 0;
}

// Appends the stack that begins at thread->frame to the Python frames, or leaves only a digest.
VERIFIED_ONCE int append_stack(struct thread *thread, int with_op_name) {
    struct walk walk = {thread, get_rules(), 0};
    if (!thread || !walk.cache)
        return 0;
    u64 caller = thread->frame.pc;
    walk_stack(&walk);
    if (with_op_name)
        append_op_name(&walk, caller);
    thread->digest_sum = 0;
    bpf_loop((thread->record.frame_count + WORDS_PER_STEP - 1) / WORDS_PER_STEP, digest_words,
             &walk, 0);
    abbreviate(&thread->record, walk.cache, thread->digest_sum);
    return 0;
}
