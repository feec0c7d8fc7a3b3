// A small table of results that the process has worked out before. vramprof's shared cache has each
// answer on a different page, and a busy program does not have those pages in its TLB.
//
// Any thread or signal handler may write an entry at any time. An entry that is half written
// matches no key, so there is no lock.
#pragma once

#include "shim.h"

enum { MEMO_SETS = 1 << 10, MEMO_WAYS = 4 };

struct memo_entry {
    u64 check; // the key XOR the value
    u64 value;
};

extern struct memo_entry memo[MEMO_SETS][MEMO_WAYS] __attribute__((visibility("hidden")));

// Every key starts from this, so that all results are forgotten when vramprof withdraws a rule.
INLINE u64 memo_seed(void) {
    return READ_ONCE(rules->epoch);
}

INLINE u64 memo_key(u64 seed, u64 first, u64 second) {
    return digest_term(second, digest_term(first, seed));
}

// Returns 0 for an unknown key.
INLINE u64 recall(u64 key) {
    u64 found = 0;
    for (int i = 0; i < MEMO_WAYS; i++) {
        const struct memo_entry *entry = &memo[key % MEMO_SETS][i];
        u64 value = READ_ONCE(entry->value);
        found = (READ_ONCE(entry->check) ^ value) == key ? value : found;
    }
    return found;
}

void remember(u64 key, u64 value);
