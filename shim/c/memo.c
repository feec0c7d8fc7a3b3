// Writing the table that memo.h describes.
#include "memo.h"

_Alignas(CACHE_LINE) struct memo_entry memo[MEMO_SETS][MEMO_WAYS];

void remember(u64 key, u64 value) {
    static u8 evictions;
    struct memo_entry *set = memo[key % MEMO_SETS], *entry = 0;
    for (int i = 0; i < MEMO_WAYS; i++) {
        u64 known = READ_ONCE(set[i].check) ^ READ_ONCE(set[i].value);
        if (known == key || (!known && !entry))
            entry = &set[i];
    }
    if (!entry)
        entry = &set[evictions++ % MEMO_WAYS];
    __atomic_store_n(&entry->check, key ^ value, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->value, value, __ATOMIC_RELAXED);
}
