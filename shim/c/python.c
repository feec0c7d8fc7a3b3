// What the walker of Python frames needs from this source.
#include "memo.h"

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

INLINE u64 layout_check(u64 seed, const union python_layout_answer *layout) {
    u64 words[sizeof *layout / sizeof(u64)], check = seed + 1;
    __builtin_memcpy(words, layout, sizeof words);
    for (u64 i = 0; i < sizeof words / sizeof(u64); i++)
        check = python_mix(check, words[i]);
    return check;
}

// The process keeps a copy. As in a memo, one that is out of date or half written fails its check.
INLINE int python_cached_layout(struct python_context *context) {
    static struct {
        u64 check;
        union python_layout_answer layout;
    } copy;
    union python_layout_answer *known = &context->walk->known;
    u64 seed = memo_seed();
    *known = copy.layout;
    LOAD_FENCE();
    if (layout_check(seed, known) == READ_ONCE(copy.check))
        return 1;
    if (!python_shared_layout(context))
        return 0;
    copy.layout = *known;
    copy.check = layout_check(seed, known);
    return 1;
}

INLINE int python_cached_code(struct python_context *context, u64 code, u64 fingerprint,
                              union python_code_answer *answer) {
    static struct memo_set codes[1 << 9];
    enum { MODULE_SHIFT = 32, CELL_SHIFT = 48 };
    struct python_code *known = &answer->code;
    // The set does not depend on the fingerprint, so that the CPU can fetch both at once.
    u64 hash = digest_term(code, memo_seed()), key = digest_term(fingerprint, hash);
    struct memo_set *set = MEMO_SET(codes, hash);
    u64 packed = recall(set, key);
    *known =
        (struct python_code){fingerprint, packed, packed >> MODULE_SHIFT, packed >> CELL_SHIFT};
    if (packed)
        return 1;
    if (!python_shared_code(context, code, fingerprint, answer))
        return 0;
    remember(set, key,
             known->number | (u64)known->module << MODULE_SHIFT |
                 (u64)known->in_cell << CELL_SHIFT);
    return 1;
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
    return readable(context->memory, address, size) ? (const u8 *)address : 0;
}

u32 walk_python(const struct connection *self, struct memory *memory,
                struct python_anchors *anchors, u64 *frames, struct labels *labels) {
    static __thread struct python_memo thread_memo;
    struct python_walk walk;
    struct python_context context = {memory, &walk, anchors, frames, self};
    u32 count = python_walk(&context, &thread_memo, PTHREAD_SELF());
    if (labels)
        python_label(&context, labels, thread_pointer());
    return count;
}
