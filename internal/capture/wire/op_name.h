// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Copying the name of the op that a framework's thread is running. A thread-local variable of the
// framework's library points to it.
#pragma once

#include "thread_local.h"

// LLVM's std::string has a short text in itself, after a byte with the length. GNU's is larger, and
// always starts with a pointer to its text.
enum { LLVM_STRING_BYTES = 24, LLVM_STRING_IS_LONG = 1, LLVM_STRING_POINTER = 16 };

// XLA keeps a std::vector of open scopes. A scope has a name and a vector of pairs of strings, and
// the value of the outermost scope's first pair is the name of the running executable.
INLINE u64 find_executable_name(struct memory *memory, u64 scopes, u64 string_bytes) {
    u64 first = 0, end = 0, pairs = 0, text = 0;
    if (!read_memory(memory, &first, scopes, 8) || !read_memory(memory, &end, scopes + 8, 8) ||
        first == end || !read_memory(memory, &pairs, first + string_bytes, 8) || !pairs ||
        !read_memory(memory, &text, pairs + string_bytes, 8))
        return 0;
    if (string_bytes != LLVM_STRING_BYTES)
        return text;
    if (!(text & LLVM_STRING_IS_LONG))
        return pairs + string_bytes + 1;
    return read_memory(memory, &text, pairs + string_bytes + LLVM_STRING_POINTER, 8) ? text : 0;
}

// Returns the address of the name, or 0.
INLINE u64 find_op_name(struct memory *memory, const struct rule *answer, u64 thread_pointer) {
    struct thread_local_place place;
    __builtin_memcpy(&place, answer, sizeof place);
    u64 block = thread_local_block(memory, place.library, thread_pointer), name = 0;
    if (block) {
        if (place.string_bytes)
            return find_executable_name(memory, block + place.offset, place.string_bytes);
        read_memory(memory, &name, block + place.offset, 8);
    }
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
