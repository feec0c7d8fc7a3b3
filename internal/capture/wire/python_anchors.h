// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Finding which native frame runs which Python frames. From 3.10 each call of the evaluation loop
// links something on the C stack into Python's own structures: its anchor.
#pragma once

#include "capture.h"
#include "python_wire.h"

enum { MAX_ANCHORS = 128, MAX_ANCHORED_FRAME_BYTES = 1 << 20 };

struct python_anchors {
    u32 count, placed;
    u32 addresses[MAX_ANCHORS]; // their low halves, leaf first
};

INLINE void python_add_anchor(struct python_anchors *anchors, u64 address) {
    u64 index = anchors->count;
    if (index < MAX_ANCHORS) {
        anchors->addresses[index] = address;
        anchors->count = index + 1;
    }
}

// Takes each native frame in turn, given as its stack pointer and its caller's.
INLINE int python_runs_group(struct python_anchors *anchors, u64 sp, u64 caller_sp) {
    u32 next = anchors->placed;
    u64 size = caller_sp - sp;
    // A frame that seems huge leads to another stack.
    if (next >= anchors->count || size > MAX_ANCHORED_FRAME_BYTES ||
        (u32)(anchors->addresses[next % MAX_ANCHORS] - sp) >= size)
        return 0;
    anchors->placed = next + 1;
    return 1;
}
