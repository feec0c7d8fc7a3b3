// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Finding a library's thread-local variables without calling the loader.
#pragma once

#include "capture.h"

// glibc's vector of a thread's blocks of thread-local storage, one for each library.
enum { VECTOR_ENTRY_BYTES = 16 };

// Returns the address of the calling thread's block for a library, given by the loader's number for
// it. That is 0 if the thread has not used any of the library's variables yet.
INLINE u64 thread_local_block(struct memory *memory, u64 library, u64 thread_pointer) {
    u64 vector = 0, length = 0, block = 0;
    if (library && read_memory(memory, &vector, thread_pointer + DTV_OFFSET, 8) &&
        read_memory(memory, &length, vector - VECTOR_ENTRY_BYTES, 8) && library <= length)
        read_memory(memory, &block, vector + library * VECTOR_ENTRY_BYTES, 8);
    return block == -1ULL ? 0 : block;
}
