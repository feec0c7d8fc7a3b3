// What the walker of Python frames needs from this source.
#include "shim.h"

#define PYTHON_CHEAP_HOPS 64
#define PYTHON_REPEAT(times, step, context)                                                        \
    for (u64 i = 0; i < (times) && !step(i, context); i++) {                                       \
    }
#include "python_labels.h"

INLINE void trust_memory(struct memory *memory, int on) {
    memory->trusting = on;
}

INLINE int python_cached(struct python_context *context, u64 key, struct rule *answer) {
    const struct connection *self = context->source;
    return find_rule(rules, self->pid, key, answer);
}

INLINE const struct cache *python_shared(struct python_context *context) {
    (void)context;
    return rules;
}

INLINE int python_ask(struct python_context *context, u64 key, u64 fingerprint, u64 frame) {
    const struct connection *self = context->source;
    context->memory->last_page = 0; // the wait is long enough for it to be unmapped
    return ask(&(struct request){
        .kind = REQUEST_PYTHON, .ring = self->number, .arguments = {key, fingerprint, frame}});
}

INLINE const u8 *python_view(struct python_context *context, u64 address, u64 size) {
    int ok = readable(context->memory, address) && readable(context->memory, address + size - 1);
    return ok ? (const u8 *)address : 0;
}

u32 walk_python(const struct connection *self, struct memory *memory,
                struct python_anchors *anchors, u64 *frames, struct labels *labels) {
    static __thread struct python_memo memo;
    struct python_walk walk;
    struct python_context context = {memory, &walk, anchors, frames, self};
    u32 count = python_walk(&context, &memo, PTHREAD_SELF());
    if (labels)
        python_label(&context, labels, thread_pointer());
    return count;
}
