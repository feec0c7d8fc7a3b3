// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// What passes between vramprof and the walker of Python frames.
#pragma once

#include "wire.h"

// See cpython.Grouping.
enum python_grouping { PYTHON_ONE_FRAME, PYTHON_MARKED_LAST, PYTHON_ENTRY_FRAME };

// A process's interpreter. The offsets are those of cpython.Offsets.
struct python_layout {
    u64 finalizing; // an address; 0 if there is no Python to read
    u16 next_interpreter, threads, threads_made;
    u8 interpreters; // counted from finalizing
    u8 thread_id, cframe, previous_cframe, frame;
    u8 caller, code, instruction, entry;
    u8 name, file, first_line, line_table, code_version;
    u8 ascii_text, wide_text;
    u8 grouping;
};

// Answers about Python live in the cache of rules, under keys that no code can have. The key of a
// code object is its address plus PYTHON_KEY. The layout takes the first keys, in parts.
#define PYTHON_KEY (1ULL << 63)

enum { PYTHON_LAYOUT_PARTS = sizeof(struct python_layout) / sizeof(struct rule) };

union python_layout_answer {
    struct python_layout layout;
    struct rule parts[PYTHON_LAYOUT_PARTS];
};

struct python_code {
    u64 fingerprint; // of the object that was at this address when vramprof looked
    u32 number;      // 0 if that was no code object
};

union python_code_answer {
    struct python_code code;
    struct rule rule;
};

_Static_assert(sizeof(struct python_layout) % sizeof(struct rule) == 0,
               "the layout has whole parts");
_Static_assert(sizeof(struct python_code) <= sizeof(struct rule), "an answer fits in one entry");

// A record's stack begins with its Python frames, leaf first, one word each: PYTHON_FRAME, the
// code's number and the position in it. A word with the number 0 says that the rest was cut off.
#define PYTHON_FRAME (1ULL << 63)
// On a Python frame: it ends a group. On a native frame: it runs the next group.
#define PYTHON_GROUP (1ULL << 62)

enum {
    PYTHON_POSITION_BITS = 24,
    PYTHON_FAR_POSITION = (1 << PYTHON_POSITION_BITS) - 1,
    MAX_PYTHON_FRAMES = MAX_FRAMES / 2,
};
