// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Copying the name of the op that a framework's thread is running. A thread-local variable of the
// framework's library points to it.
#pragma once

#include "capture.h"

// glibc's vector of a thread's blocks of thread-local storage, one for each library.
enum { VECTOR_ENTRY_BYTES = 16 };

// Returns the address of the name, or 0.
INLINE u64 find_op_name(struct memory *memory, const struct rule *answer, u64 thread_pointer) {
    struct thread_local_place place;
    __builtin_memcpy(&place, answer, sizeof place);
    u64 vector = 0, length = 0, block = 0, name = 0;
    // A thread that has not used the variable yet has no entry, or one that is 0 or -1.
    if (place.library && read_memory(memory, &vector, thread_pointer + DTV_OFFSET, 8) &&
        read_memory(memory, &length, vector - VECTOR_ENTRY_BYTES, 8) && place.library <= length &&
        read_memory(memory, &block, vector + place.library * VECTOR_ENTRY_BYTES, 8) &&
        block + 1 > 1)
        read_memory(memory, &name, block + place.offset, 8);
    return name;
}

// Loads aligned word number i of the text, so that it never reads a page that the text is not in.
// Bytes outside the text become 0. Returns whether the text continues.
INLINE int load_text_word(struct memory *memory, u64 *word, u64 text, u64 i) {
    u64 before = i ? 0 : (1ULL << 8 * (text % 8)) - 1;
    if (!read_memory(memory, word, text - text % 8 + 8 * i, 8))
        return 0;
    const u64 ones = 0x0101010101010101, value = *word | before;
    u64 zeros = (value - ones) & ~value & ones << 7;
    u64 first_zero = zeros & -zeros;
    *word &= ~before & (first_zero - 1);
    return !zeros;
}
