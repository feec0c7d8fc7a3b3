// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// What passes between vramprof and the walker of Python frames.
#pragma once

#include "wire.h"

// See cpython.Grouping.
enum python_grouping { PYTHON_ONE_FRAME, PYTHON_MARKED_LAST, PYTHON_ENTRY_FRAME };

// The state of PyTorch's autograd. The offsets are those of space.Autograd.
struct autograd_layout {
    u32 nodes_made, thread, node;
    u16 library; // the loader's number for it; 0 if there is no autograd to read
    u8 node_number, node_thread;
};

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
    struct autograd_layout autograd;
};

// Answers about Python live in the cache of rules, under keys that no code can have. The key of a
// code object is its address plus PYTHON_KEY. The layout takes the first keys, in parts.
#define PYTHON_KEY (1ULL << 63)
// The key of a module has these bits, and a hash of the modules that are running.
#define PYTHON_MODULE_KEY (3ULL << 62)

enum { PYTHON_LAYOUT_PARTS = sizeof(struct python_layout) / sizeof(struct rule) };

union python_layout_answer {
    struct python_layout layout;
    struct rule parts[PYTHON_LAYOUT_PARTS];
};

struct python_code {
    u64 fingerprint; // of the object that was at this address when vramprof looked
    u32 number;      // 0 if that was no code object
    u16 module;      // if the code runs a module, the offset of its self in a frame; else 0
    u8 in_cell;      // that variable is in a cell
};

union python_code_answer {
    struct python_code code;
    struct rule rule;
};

struct python_module {
    u64 digest;   // of the words that the facts are about
    u32 last_row; // of the facts; 0 if there are none
    u32 number;   // 0 if it has no name
};

union python_module_answer {
    struct python_module module;
    struct rule rule;
};

_Static_assert(sizeof(struct python_module) <= sizeof(struct rule), "an answer fits in one entry");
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
