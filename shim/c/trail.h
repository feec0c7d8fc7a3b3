// Recognizing a native stack without walking it.
//
// A walk is slow because each frame must be read before the next can be found. But its result
// depends on only a few words of the stack: the return addresses, and the frame pointers that it
// used. A trail lists where those were. If the same places hold the same words later, then a walk
// would take the same steps, and the words can be read all at once.
//
// The hash of the places and their words is the key under which the memo has the stack's digest. So
// a trail is only a guess, and one that is wrong or overwritten leads to a key that is unknown.
#pragma once

#include "memo.h"
#include "python_anchors.h"

enum { TRAIL_PLACES = 1 << 17, LAST_PLACE = 0xffff, LENGTH_BITS = 15 };

// The trails, one after another. A place is a distance in words from the start of the walk.
static u16 places[TRAIL_PLACES];
static u32 next_place;

struct trail {
    u64 base;    // the address of place 0
    u64 name;    // the key under which the memo has the two latest trails that began like this
    u64 context; // a hash of all that the result depends on, apart from the words
    u64 sum;     // of the hashes of the words so far
    u32 start, count;
    int is_broken; // the walk has depended on something that a trail cannot show
};

// Stacks that start at the same address and are as far from their Python frames mostly have the
// same trail.
INLINE struct trail begin_trail(u64 base, u64 pc, const struct python_anchors *anchors) {
    u64 context = base;
    for (u32 i = 0; i < anchors->count; i++)
        context += digest_term(anchors->addresses[i], i);
    context = digest_term(context, memo_seed());
    return (struct trail){.base = base,
                          .name = digest_term(pc, context),
                          .context = context,
                          .start = READ_ONCE(next_place)};
}

INLINE u64 trail_key(const struct trail *trail, u64 sum) {
    return digest_term(sum, trail->context);
}

// A trail is referred to by its start, with its length in the lowest bits.
INLINE u64 follow(const struct trail *trail, u32 reference, u64 end, u64 *frames) {
    typedef const u64 __attribute__((aligned(1), may_alias)) word;
    u64 start = reference >> LENGTH_BITS, length = reference % (1 << LENGTH_BITS), sum = 0;
    for (u64 i = 0; i < length; i++) {
        u64 place = READ_ONCE(places[(start + i) % TRAIL_PLACES]);
        if (place >= end)
            return 0;
        u64 value = ((word *)trail->base)[place];
        frames[i] = value - 1;
        sum += digest_term(value, place);
    }
    return recall(trail_key(trail, sum));
}

// Returns the digest of the native stack, or 0 if it must be walked. The words go to `frames` as a
// walk would give them, but among them are some that are no frames. *count is the room there, and
// then how many there are.
INLINE u64 retrace(const struct trail *trail, const struct memory *memory, u64 *frames,
                   u32 *count) {
    if (trail->base < memory->low || trail->base >= memory->high)
        return 0;
    u64 end = (memory->high - trail->base) / sizeof(u64);
    for (u64 references = recall(trail->name); references; references >>= 32) {
        u32 length = references % (1 << LENGTH_BITS);
        u64 digest = length <= *count ? follow(trail, references, end, frames) : 0;
        if (digest) {
            *count = length;
            return digest;
        }
    }
    return 0;
}

// Adds a word that the walk depends on.
INLINE void extend_trail(struct trail *trail, u64 address, u64 value) {
    u64 distance = address - trail->base, place = distance / sizeof(u64);
    trail->is_broken |= distance % sizeof(u64) || place > LAST_PLACE;
    __atomic_store_n(&places[(trail->start + trail->count++) % TRAIL_PLACES], place,
                     __ATOMIC_RELAXED);
    trail->sum += digest_term(value, place);
}

INLINE void keep_trail(const struct trail *trail, u64 digest) {
    if (trail->is_broken)
        return;
    __atomic_store_n(&next_place, trail->start + trail->count, __ATOMIC_RELAXED);
    remember(trail->name, recall(trail->name) << 32 | trail->start << LENGTH_BITS | trail->count);
    remember(trail_key(trail, trail->sum), digest);
}
