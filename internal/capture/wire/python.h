// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Walking the calling thread's Python frames. It takes no lock and calls nothing of Python's: a
// thread's frames and their code objects cannot change while that thread is here.
//
// A source calls python_walk, then python_runs_group for each native frame that it appends.
#pragma once

#include "python_anchors.h"
#include "python_thread.h"

enum { OBJECT_TYPE = 8, OBJECT_SIZE = 16, CELL_VALUE = 16, BYTES_DATA = 32, STRING_STATE = 32 };
enum { STRING_WIDTH_SHIFT = 2, STRING_COMPACT = 1 << 5, STRING_ASCII = 1 << 6 };
enum { CODE_TAG_BITS = 3 }; // from 3.14 a frame's pointers to its code and its variables have them
enum { SAMPLE_WORDS = 16, SAMPLE_BYTES = SAMPLE_WORDS * sizeof(u64) };
enum { VIEW_BYTES = 256 + sizeof(u64) }; // room for a word at any offset of a layout

// Working memory for python_labels.h.
struct python_check {
    union python_module_answer answer;
    u64 digest;
    u32 count, next;
    u32 rows[MAX_FACT_ROWS];
};

// Working memory for one walk.
struct python_walk {
    union python_layout_answer known;
    struct python_search search;
    u32 searched;  // the search came to an end
    u32 versioned; // co_version tells code objects apart
    u32 count;     // of the words written
    u32 group_open;
    u64 file, file_digest; // of the last code object, which the next often shares
    u64 first_frame;
    u64 module;         // the innermost one that is running, or 0
    u64 modules_digest; // of the addresses of all that are running
    struct python_check check;
};

// What a walk works on. Under BPF only the stack can hold pointers.
struct python_context {
    struct memory *memory;
    struct python_walk *walk;
    struct python_anchors *anchors;
    u64 *frames; // MAX_FRAMES words
    const void *source;
};

// The source defines these, what python_thread.h asks for, and PYTHON_REPEAT(times, step, context),
// which stops when a step returns 1.

// Looks in the cache of rules.
INLINE int python_cached(struct python_context *context, u64 key, struct rule *answer);
// Does the same for the layout, which it leaves in the walk.
INLINE int python_cached_layout(struct python_context *context);
// Does the same for a code object, and reports whether the answer is for this fingerprint.
INLINE int python_cached_code(struct python_context *context, u64 code, u64 fingerprint,
                              union python_code_answer *answer);
// Waits until vramprof has put the key in the cache. vramprof may read the frame and its callers.
INLINE int python_ask(struct python_context *context, u64 key, u64 fingerprint, u64 frame);
// Returns up to VIEW_BYTES bytes of the process, which last until the next call. A bad address
// gives null, never a fault.
INLINE const u8 *python_view(struct python_context *context, u64 address, u64 size);

INLINE u64 word_at(const u8 *view, u64 offset) {
    return *(const u64 *)(view + offset);
}

INLINE u32 int_at(const u8 *view, u64 offset) {
    return *(const u32 *)(view + offset);
}

INLINE int python_shared_layout(struct python_context *context) {
    for (int i = 0; i < PYTHON_LAYOUT_PARTS; i++) {
        if (!python_cached(context, PYTHON_KEY + i, &context->walk->known.parts[i]))
            return 0;
    }
    return 1;
}

INLINE u64 python_mix(u64 digest, u64 word) {
    digest = (digest ^ word) * GOLDEN_RATIO;
    return digest ^ digest >> 32;
}

// Digests the size of some data, and the words that it begins with.
INLINE u64 python_digest(struct python_context *context, u64 size, u64 address, u64 bytes) {
    u64 count = bytes < SAMPLE_BYTES ? (bytes + 7) / 8 : SAMPLE_WORDS;
    const u8 *sample = python_view(context, address, count * sizeof(u64));
    if (!sample)
        return 0;
    u64 digest = size;
    // The multiplications do not wait for each other.
    for (u64 i = 0; i < SAMPLE_WORDS && i < count; i++)
        digest = (digest << 7 | digest >> 57) + python_mix(i, word_at(sample, i * sizeof(u64)));
    return digest;
}

// Paths differ at their ends, so that is what is sampled of a long string.
INLINE u64 python_digest_string(struct python_context *context, u64 string) {
    const struct python_layout *layout = &context->walk->known.layout;
    const u8 *header = python_view(context, string, STRING_STATE + 1);
    if (!header)
        return 0;
    u8 state = header[STRING_STATE];
    u64 size = word_at(header, OBJECT_SIZE) * (state >> STRING_WIDTH_SHIFT & 7);
    u64 text = string + (state & STRING_ASCII ? layout->ascii_text : layout->wide_text);
    if (!(state & STRING_COMPACT))
        text = python_word(context->memory, string + layout->wide_text);
    u64 skipped = size > SAMPLE_BYTES ? (size - SAMPLE_BYTES + 7) & ~7ULL : 0;
    return python_digest(context, size, text + skipped, size - skipped);
}

// Distinguishes a code object from earlier ones at the same address. Their strings and tables often
// reuse addresses too, so without a version number the contents must be hashed.
INLINE u64 python_fingerprint(struct python_context *context, u64 code) {
    struct python_walk *walk = context->walk;
    const struct python_layout *layout = &walk->known.layout;
    struct memory *memory = context->memory;
    u32 version = walk->versioned ? python_int(memory, code + layout->code_version) : 0;
    if (version)
        return version;

    // The line table is the last of these fields.
    const u8 *fields = python_view(context, code, layout->line_table + sizeof(u64));
    if (!fields)
        return 0;
    u64 name = word_at(fields, layout->name), file = word_at(fields, layout->file);
    u64 table = word_at(fields, layout->line_table), digest = int_at(fields, layout->first_line);
    if (file != walk->file)
        walk->file_digest = python_digest_string(context, file);
    walk->file = file;
    u64 size = python_word(memory, table + OBJECT_SIZE);
    digest = python_mix(digest, walk->file_digest);
    digest = python_mix(digest, python_digest(context, size, table + BYTES_DATA, size));
    return python_mix(digest, python_digest_string(context, name));
}

INLINE int python_shared_code(struct python_context *context, u64 code, u64 fingerprint,
                              union python_code_answer *answer) {
    return python_cached(context, PYTHON_KEY | code, &answer->rule) &&
           answer->code.fingerprint == fingerprint;
}

INLINE u64 python_position(const struct python_layout *layout, const u8 *frame, u64 code) {
    u64 position = layout->grouping == PYTHON_ONE_FRAME
                       ? int_at(frame, layout->instruction) + 1
                       : word_at(frame, layout->instruction) - code;
    return position < PYTHON_FAR_POSITION ? position : PYTHON_FAR_POSITION;
}

INLINE void python_append(struct python_context *context, u64 word) {
    struct python_walk *walk = context->walk;
    context->frames[walk->count++ % MAX_FRAMES] = PYTHON_FRAME | word;
}

// 3.9 keeps nothing on the C stack, so its anchors are 0.
INLINE void python_end_group(struct python_context *context, u64 anchor) {
    struct python_walk *walk = context->walk;
    if (!walk->group_open)
        return;
    walk->group_open = 0;
    context->frames[(walk->count - 1) % MAX_FRAMES] |= PYTHON_GROUP;
    if (anchor)
        python_add_anchor(context->anchors, anchor);
}

INLINE void python_note_module(struct python_context *context, u64 frame,
                               const struct python_code *code) {
    struct python_walk *walk = context->walk;
    u64 self = python_word(context->memory, frame + code->module) & ~(u64)CODE_TAG_BITS;
    if (code->in_cell)
        self = python_word(context->memory, self + CELL_VALUE);
    walk->modules_digest = python_mix(walk->modules_digest, self);
    if (!walk->module)
        walk->module = self;
}

// If one frame is invalid, the frames before it cannot be trusted either.
INLINE long python_abandon(struct python_context *context) {
    context->walk->count = context->anchors->count = context->walk->search.frame = 0;
    return 1;
}

static long python_frame_step(u64 index, struct python_context *context) {
    (void)index;
    struct python_walk *walk = context->walk;
    const struct python_layout *layout = &walk->known.layout;
    struct memory *memory = context->memory;
    u64 frame = walk->search.frame;
    if (!frame)
        return 1;
    u64 size = layout->entry ? layout->entry + 1 : layout->instruction + sizeof(u32);
    const u8 *fields = python_view(context, frame, size);
    if (!fields)
        return python_abandon(context);
    u8 entry = layout->entry ? fields[layout->entry] : 1;
    u64 caller = word_at(fields, layout->caller);
    if (layout->grouping == PYTHON_ENTRY_FRAME && entry >= FIRST_ENTRY_OWNER) {
        python_end_group(context, frame);
        walk->search.frame = caller;
        return 0;
    }
    if (walk->count >= MAX_PYTHON_FRAMES)
        return 1;

    u64 code = word_at(fields, layout->code) & ~(u64)CODE_TAG_BITS;
    u64 position = python_position(layout, fields, code);
    u64 fingerprint = python_fingerprint(context, code);
    union python_code_answer answer = {0};
    if (code > PYTHON_LAYOUT_PARTS && code < USER_ADDRESS_END &&
        !python_cached_code(context, code, fingerprint, &answer)) {
        if (!python_ask(context, PYTHON_KEY | code, fingerprint, frame) ||
            !python_cached_code(context, code, fingerprint, &answer))
            return 1;
        python_trust(memory, layout);
    }
    if (!answer.code.number)
        return python_abandon(context);
    python_append(context, (u64)answer.code.number << PYTHON_POSITION_BITS | position);
    if (answer.code.module)
        python_note_module(context, frame, &answer.code);
    walk->group_open = 1;
    walk->search.frame = caller;

    if (layout->grouping != PYTHON_ENTRY_FRAME && entry) {
        u64 cframe = walk->search.cframe;
        python_end_group(context, cframe);
        if (cframe)
            walk->search.cframe = python_word(memory, cframe + layout->previous_cframe);
    }
    return 0;
}

static long python_thread_step(u64 index, struct python_context *context) {
    (void)index;
    struct python_walk *walk = context->walk;
    walk->searched = python_search_step(context->memory, &walk->known.layout, &walk->search);
    return walk->searched ? 1 : 0;
}

// Writes the thread's Python frames at the start of context->frames, and returns how many words
// they take. thread_id is what pthread_self would return.
INLINE u32 python_walk(struct python_context *context, struct python_memo *memo, u64 thread_id) {
    struct python_walk *walk = context->walk;
    const struct python_layout *layout = &walk->known.layout;
    walk->count = walk->group_open = context->anchors->count = context->anchors->placed = 0;
    if (!python_cached_layout(context) &&
        !(python_ask(context, PYTHON_KEY, 0, 0) && python_cached_layout(context)))
        walk->known.layout.finalizing = 0;
    if (!layout->finalizing)
        return 0;

    walk->search.thread_id = thread_id;
    if (!python_recall(context->memory, layout, &walk->search, memo)) {
        walk->search.interpreter = walk->search.frame = walk->searched = 0;
        trust_memory(context->memory, 0);
        PYTHON_REPEAT(MAX_SEARCH_STEPS, python_thread_step, context);
        *memo = walk->search.found;
        if (!walk->searched)
            memo->interpreter = 0;
        python_trust(context->memory, layout);
    }

    // Each interpreter counts its versions from the start.
    walk->versioned = layout->code_version && memo->interpreter;
    walk->file = walk->module = walk->modules_digest = 0;
    walk->first_frame = walk->search.frame;
    PYTHON_REPEAT(2 * MAX_PYTHON_FRAMES + 2, python_frame_step, context);
    if (walk->search.frame)
        python_append(context, 0);
    trust_memory(context->memory, 0);
    return walk->count;
}
