// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Finding the labels of an allocation after the Python frames have been walked: the module that is
// running, and the thread's position in PyTorch's autograd.
//
// vramprof names a module once. But modules move, and their addresses are reused. So the answer
// comes with the facts that the name rests on, and the thread checks them every time. A fact is a
// word of memory, such as the pointer from a module to its dictionary. Each one shows that the
// memory of the next is still in use.
#pragma once

#include "python.h"
#include "thread_local.h"

// The source defines this. The result may be null.
INLINE const struct cache *python_shared(struct python_context *context);

// Lists the rows of facts, from the last to the first.
static long python_list_row(u64 index, struct python_context *context) {
    struct python_check *check = &context->walk->check;
    const struct cache *cache = python_shared(context);
    if (!cache || !check->next)
        return 1;
    check->rows[index % MAX_FACT_ROWS] = check->next;
    check->count = index + 1;
    check->next = READ_ONCE(cache->facts[check->next % FACT_ROWS].previous);
    return 0;
}

static long python_check_row(u64 index, struct python_context *context) {
    struct python_check *check = &context->walk->check;
    const struct cache *cache = python_shared(context);
    if (!cache || index >= check->count)
        return 1;
    u32 serial = check->rows[(check->count - 1 - index) % MAX_FACT_ROWS];
    const struct fact_row *row = &cache->facts[serial % FACT_ROWS];
    for (int i = 0; i < ROW_FACTS; i++) {
        u64 fact = READ_ONCE(row->facts[i]);
        u32 previous = READ_ONCE(row->previous);
        LOAD_FENCE();
        // vramprof may have reused the row.
        if (READ_ONCE(row->serial) != serial || previous != check->next)
            return 1;
        if (!fact)
            break;
        if (fact & FACT_MAY_BE_FREED)
            trust_memory(context->memory, 0);
        u64 word = python_word(context->memory, fact_address(fact));
        if (fact & FACT_MAY_BE_FREED)
            python_trust(context->memory, &context->walk->known.layout);
        if ((fact ^ fact_hash(word)) % FACT_MAY_BE_FREED)
            return 1;
        check->digest = fact_digest(check->digest, word);
    }
    check->next = serial;
    return 0;
}

// Reports whether the cache has an answer that is still true, and leaves it in the walk.
INLINE int python_known_module(struct python_context *context, u64 key) {
    struct python_check *check = &context->walk->check;
    if (!python_cached(context, key, &check->answer.rule))
        return 0;
    check->next = check->answer.module.last_row;
    check->count = check->digest = 0;
    PYTHON_REPEAT(MAX_FACT_ROWS, python_list_row, context);
    check->next = 0;
    PYTHON_REPEAT(MAX_FACT_ROWS, python_check_row, context);
    return check->next == check->answer.module.last_row &&
           check->digest == check->answer.module.digest;
}

// Returns vramprof's number for the innermost module, or 0.
INLINE u32 python_find_module(struct python_context *context) {
    struct python_walk *walk = context->walk;
    if (!walk->module || !walk->count)
        return 0;
    u64 type = python_word(context->memory, walk->module + OBJECT_TYPE);
    u64 key = PYTHON_MODULE_KEY | python_mix(walk->modules_digest, type);
    if (!python_known_module(context, key)) {
        if (!python_ask(context, key, 0, walk->first_frame))
            return 0;
        python_trust(context->memory, &walk->known.layout);
        if (!python_known_module(context, key))
            return 0;
    }
    return walk->check.answer.module.number;
}

INLINE void read_autograd(struct memory *memory, const struct autograd_layout *layout,
                          struct labels *labels, u64 thread_pointer) {
    u64 block = thread_local_block(memory, layout->library, thread_pointer);
    if (!block)
        return;
    labels->nodes_made = python_word(memory, block + layout->nodes_made);
    labels->thread = python_word(memory, block + layout->thread);
    u64 node = python_word(memory, block + layout->node);
    if (node) {
        labels->node = python_word(memory, node + layout->node_number);
        labels->node_thread = python_word(memory, node + layout->node_thread);
    }
}

// Follows python_walk. It sets all the labels that come before the sizes.
INLINE void python_label(struct python_context *context, struct labels *labels,
                         u64 thread_pointer) {
    const struct python_layout *layout = &context->walk->known.layout;
    __builtin_memset(labels, 0, __builtin_offsetof(struct labels, sizes));
    if (!layout->finalizing)
        return;
    python_trust(context->memory, layout);
    labels->module = python_find_module(context);
    read_autograd(context->memory, &layout->autograd, labels, thread_pointer);
    trust_memory(context->memory, 0);
}
