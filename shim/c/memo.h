// Small tables of results that the process has worked out before. vramprof's shared cache has each
// answer on a different page, and a busy program does not have those pages in its TLB.
//
// A key is a hash that includes memo_seed(). Any thread or signal handler may write an entry at any
// time. An entry that is half written matches no key, so there is no lock.
#pragma once

#include "shim.h"

enum { MEMO_WAYS = 4 };

// A table is an array of these.
struct memo_set {
    _Alignas(CACHE_LINE) struct {
        u64 check; // the key XOR the value
        u64 value;
    } ways[MEMO_WAYS];
};

#define MEMO_SET(table, hash) (&(table)[(hash) % (sizeof(table) / sizeof *(table))])

// It changes when vramprof withdraws a rule, and all results are then forgotten.
INLINE u64 memo_seed(void) {
    return READ_ONCE(rules->epoch);
}

// Returns 0 for an unknown key.
INLINE u64 recall(const struct memo_set *set, u64 key) {
    u64 found = 0;
    for (int i = 0; i < MEMO_WAYS; i++) {
        u64 value = READ_ONCE(set->ways[i].value);
        found = (READ_ONCE(set->ways[i].check) ^ value) == key ? value : found;
    }
    return found;
}

// The newest entry is the first, and the oldest is dropped.
INLINE void remember(struct memo_set *set, u64 key, u64 value) {
    u64 check = key ^ value;
    for (int i = 0; i < MEMO_WAYS; i++) {
        u64 older_check = READ_ONCE(set->ways[i].check);
        u64 older_value = READ_ONCE(set->ways[i].value);
        __atomic_store_n(&set->ways[i].check, check, __ATOMIC_RELAXED);
        __atomic_store_n(&set->ways[i].value, value, __ATOMIC_RELAXED);
        if ((older_check ^ older_value) == key)
            return;
        check = older_check, value = older_value;
    }
}
