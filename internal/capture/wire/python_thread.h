// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Finding the calling thread's PyThreadState.
//
// The interpreter's own pointer to it is null while the GIL is released, and its other one is in
// storage that differs with the version and the C library. So the thread searches the list of
// states for its own ID, and remembers the result. Other threads change that list meanwhile: every
// link is checked against the link back.
#pragma once

#include "capture.h"
#include "python_wire.h"

enum { STATE_PREVIOUS = 0, STATE_NEXT = 8 };
enum { FIRST_ENTRY_OWNER = 3 }; // frames with this owner or a later one run no user's code
enum { MAX_SEARCH_STEPS = 1 << 14 };

// What a thread remembers between calls. All zeros is a valid start.
struct python_memo {
    u64 interpreter;  // the only one that there was; else 0
    u64 threads_made; // by it, at the time of the search
    u64 state;        // 0 if the thread had none
};

struct python_search {
    struct python_memo found;
    u64 thread_id;
    u64 interpreter; // 0 to start again
    u64 previous;    // the state looked at last; 0 at the head of the list
    u64 cframe;      // of the state that was found, if the version has them
    u64 frame;       // its innermost frame; 0 if it has none
};

// The source defines this. While it is on, read_memory may assume that a page that was readable
// once is still readable. That is true of what the calling thread's frames refer to.
INLINE void trust_memory(struct memory *memory, int on);

// Returns 0 for a bad address.
INLINE u64 python_word(struct memory *memory, u64 address) {
    u64 value = 0;
    return read_memory(memory, &value, address, sizeof(u64)) ? value : 0;
}

INLINE u32 python_int(struct memory *memory, u64 address) {
    u64 value = 0;
    return read_memory(memory, &value, address, sizeof(u32)) ? value : 0;
}

INLINE u8 python_byte(struct memory *memory, u64 address) {
    return python_int(memory, address & ~3ULL) >> 8 * (address & 3);
}

INLINE u64 python_newest_interpreter(struct memory *memory, const struct python_layout *layout) {
    return python_word(memory, layout->finalizing + layout->interpreters);
}

// A Python that is shutting down frees the frames of its daemon threads under them.
INLINE void python_trust(struct memory *memory, const struct python_layout *layout) {
    trust_memory(memory, 1);
    trust_memory(memory, !python_word(memory, layout->finalizing));
}

// Loads a state's innermost frame, and reports whether it has one.
INLINE int python_enter(struct memory *memory, const struct python_layout *layout,
                        struct python_search *search, u64 state) {
    search->cframe = layout->cframe ? python_word(memory, state + layout->cframe) : 0;
    u64 holder = layout->cframe && layout->grouping != PYTHON_ONE_FRAME ? search->cframe : state;
    search->frame = python_word(memory, holder + layout->frame);
    return search->frame != 0;
}

// From 3.15 a state that runs nothing still has one frame.
INLINE int python_idle(struct memory *memory, const struct python_layout *layout, u64 frame) {
    return layout->grouping == PYTHON_ENTRY_FRAME && !python_word(memory, frame + layout->caller) &&
           python_byte(memory, frame + layout->entry) >= FIRST_ENTRY_OWNER;
}

INLINE u64 python_link(const struct python_layout *layout, u64 interpreter, u64 previous) {
    return previous ? previous + STATE_NEXT : interpreter + layout->threads;
}

// A state in the list is alive. PYTHON_CHEAP_HOPS, which the source defines, is how many links can
// be followed for the price of one read that is not trusted.
INLINE int python_near_head(struct memory *memory, const struct python_layout *layout,
                            u64 interpreter, u64 state) {
    u64 other = 0;
    for (int i = 0; i < PYTHON_CHEAP_HOPS && other != state && (other || !i); i++)
        other = python_word(memory, python_link(layout, interpreter, other));
    return other == state;
}

// Reports whether the memo is still valid, and if so loads the frame. A native thread may get and
// lose a state at every callback.
INLINE int python_recall(struct memory *memory, const struct python_layout *layout,
                         struct python_search *search, const struct python_memo *memo) {
    python_trust(memory, layout);
    u64 interpreter = python_newest_interpreter(memory, layout), state = memo->state;
    search->frame = 0;
    if (!interpreter)
        return 1;
    if (interpreter != memo->interpreter)
        return 0;
    if (state) {
        // It may have been freed long ago.
        if (!python_near_head(memory, layout, interpreter, state))
            trust_memory(memory, 0);
        if (python_word(memory, state + layout->thread_id) != search->thread_id)
            return 0;
        python_trust(memory, layout);
        if (python_enter(memory, layout, search, state)) {
            u64 previous = python_word(memory, state + STATE_PREVIOUS);
            return python_word(memory, python_link(layout, interpreter, previous)) == state;
        }
    }
    return python_word(memory, interpreter + layout->threads_made) == memo->threads_made;
}

INLINE void python_start_search(struct memory *memory, const struct python_layout *layout,
                                struct python_search *search) {
    u64 newest = python_newest_interpreter(memory, layout);
    int alone = !python_word(memory, newest + layout->next_interpreter);
    search->interpreter = newest;
    search->previous = 0;
    search->found.interpreter = alone ? newest : 0;
    search->found.threads_made = python_word(memory, newest + layout->threads_made);
    search->found.state = 0;
}

// Looks at one state, and returns 1 when the search is over. A thread can have several: one for
// each interpreter, and before 3.12 those of the threads that it is starting.
INLINE int python_search_step(struct memory *memory, const struct python_layout *layout,
                              struct python_search *search) {
    if (!search->interpreter)
        python_start_search(memory, layout, search);
    u64 interpreter = search->interpreter;
    if (!interpreter)
        return 1;

    u64 state = python_word(memory, python_link(layout, interpreter, search->previous));
    if (!state) {
        u64 made = python_word(memory, interpreter + layout->threads_made);
        if (search->found.interpreter && made != search->found.threads_made) {
            search->interpreter = 0;
            return 0;
        }
        search->previous = 0;
        search->interpreter = python_word(memory, interpreter + layout->next_interpreter);
        return !search->interpreter;
    }
    if (python_word(memory, state + STATE_PREVIOUS) != search->previous) {
        search->interpreter = 0;
        return 0;
    }
    search->previous = state;
    if (python_word(memory, state + layout->thread_id) != search->thread_id)
        return 0;
    search->found.state = state;
    if (python_enter(memory, layout, search, state) && !python_idle(memory, layout, search->frame))
        return 1;
    search->frame = 0;
    return 0;
}
