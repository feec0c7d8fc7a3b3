// Recognizing a stack without walking its native frames.
//
// A walk is slow because each frame must be read before the next can be found. But its result
// depends on only a few words of the stack: the return addresses, and the frame pointers that it
// used. A trail lists the places of those words. If the same places hold the same words later, a
// walk would take the same steps. So it is enough to read them all at once.
//
// A hash of the places and their words is the key under which the stack's digest is remembered.
// Therefore a trail is only a guess: one that is wrong or overwritten leads to an unknown key.
#pragma once

#include "memo.h"
#include "python_anchors.h"

enum { TRAIL_PLACES = 1 << 17, LAST_PLACE = 0xffff, LENGTH_BITS = 15, GUESSES = 2 };

// The trails, one after another. A place is a distance in words from the start of the walk.
static u16 places[TRAIL_PLACES];
static u32 next_place;

// By the start of a walk, its two latest trails. Each has 32 bits: its position, then its length.
static struct memo_set guesses[1 << 8];
// The stacks that vramprof knows.
static struct memo_set digests[1 << 12];

struct trail {
    u64 base;           // the address of place 0
    u64 start;          // the key in guesses
    u64 context;        // a hash of all that the digest depends on, apart from the trail's words
    u64 tried[GUESSES]; // the sums of the guesses that led nowhere
    u64 sum;            // of the hashes of the words so far
    u32 position, length;
    int is_broken; // the walk has depended on something that a trail cannot show
};

// Stacks that begin at the same address, and have their Python frames in the same places, mostly
// have the same trail. `rest` is a hash of the parts of the stack that are not native frames.
INLINE struct trail begin_trail(u64 base, u64 pc, const struct python_anchors *anchors, u64 rest) {
    u64 start = digest_term(base, memo_seed());
    for (u32 i = 0; i < anchors->count; i++)
        start += digest_term(anchors->addresses[i], i);
    start = digest_term(pc, start);
    return (struct trail){.base = base,
                          .start = start,
                          .context = digest_term(rest, start),
                          .position = READ_ONCE(next_place)};
}

// Returns the sum for a trail, or 0 if it leads beyond the end of the thread's stack.
INLINE u64 follow(u64 base, u64 end, u32 position, u32 length, u64 *frames) {
    typedef const u64 __attribute__((aligned(1), may_alias)) word;
    u64 sum = 0, words = (end - base) / sizeof(u64);
    for (u64 i = 0; i < length; i++) {
        u64 place = READ_ONCE(places[(position + i) % TRAIL_PLACES]);
        if (place >= words)
            return 0;
        u64 value = ((word *)base)[place];
        frames[i] = value - 1;
        sum += digest_term(value, place);
    }
    return sum;
}

// Returns the digest of a stack that vramprof knows, or 0. It then leaves the native frames in
// `frames`, among some words that are no frames. *count is the room there, and then their number.
INLINE u64 retrace(struct trail *trail, const struct memory *memory, u64 *frames, u32 *count) {
    // The bounds of a coroutine's stack are not known.
    trail->is_broken = trail->base < memory->low || trail->base >= memory->high;
    if (trail->is_broken)
        return 0;
    u64 guess = recall(MEMO_SET(guesses, trail->start), trail->start);
    for (int i = 0; i < GUESSES && guess; i++, guess >>= 32) {
        u32 position = (u32)guess >> LENGTH_BITS, length = guess % (1 << LENGTH_BITS);
        if (length > *count)
            continue;
        trail->tried[i] = follow(trail->base, memory->high, position, length, frames);
        u64 key = trail->context + trail->tried[i], digest = recall(MEMO_SET(digests, key), key);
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
    __atomic_store_n(&places[(trail->position + trail->length++) % TRAIL_PLACES], place,
                     __ATOMIC_RELAXED);
    trail->sum += digest_term(value, place);
}

// Takes the trail of a whole stack that vramprof knows.
INLINE void keep_trail(const struct trail *trail, u64 digest) {
    if (trail->is_broken)
        return;
    u64 key = trail->context + trail->sum;
    remember(MEMO_SET(digests, key), key, digest);
    // Many stacks share their places.
    for (int i = 0; i < GUESSES; i++) {
        if (trail->tried[i] == trail->sum)
            return;
    }
    __atomic_store_n(&next_place, trail->position + trail->length, __ATOMIC_RELAXED);
    struct memo_set *set = MEMO_SET(guesses, trail->start);
    u32 guess = trail->position << LENGTH_BITS | trail->length;
    remember(set, trail->start, recall(set, trail->start) << 32 | guess);
}
