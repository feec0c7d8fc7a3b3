// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// What the walker of Python frames needs from this source.
#pragma once

#include "wait.h"
#include ARCH_FILE(registers)

// The kernel catches a bad address at no cost.
INLINE void trust_memory(struct memory *unused, int on) {}

INLINE int python_cached(struct python_context *context, u64 key, struct rule *answer) {
    const struct thread *thread = context->source;
    const struct cache *cache = get_rules();
    return cache && find_rule(cache, thread->self.pid, key, answer);
}

INLINE int python_cached_layout(struct python_context *context) {
    return python_shared_layout(context);
}

INLINE int python_cached_code(struct python_context *context, u64 code, u64 fingerprint,
                              union python_code_answer *answer) {
    return python_shared_code(context, code, fingerprint, answer);
}

INLINE const struct cache *python_shared(struct python_context *context) {
    return get_rules();
}

INLINE int python_ask(struct python_context *context, u64 key, u64 fingerprint, u64 frame) {
    const struct thread *thread = context->source;
    return ask_about(MESSAGE_PYTHON, &thread->self, key, fingerprint, frame);
}

INLINE const u8 *python_view(struct python_context *context, u64 address, u64 size) {
    u8 *copy = ((struct thread *)context->source)->python_view;
    OPAQUE(size);
    return size <= VIEW_BYTES && !bpf_copy_from_user(copy, size, address) ? copy : 0;
}

// It is not inlined because its frame and append_stack's would not both fit in 512 bytes.
VERIFIED_ONCE u32 walk_python(struct thread *thread) {
    if (!thread)
        return 0;
    struct python_context context = {.walk = &thread->python_walk,
                                     .anchors = &thread->anchors,
                                     .frames = thread->frames,
                                     .source = thread};
    return python_walk(&context, &thread->python_memo, PTHREAD_SELF());
}

VERIFIED_ONCE int find_labels(struct thread *thread) {
    if (!thread)
        return 0;
    struct python_context context = {.walk = &thread->python_walk, .source = thread};
    python_label(&context, &thread->labels, thread_pointer());
    return 0;
}
