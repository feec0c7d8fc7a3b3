// Choosing which allocations of host memory are samples, and recognizing them when they are freed.
#include "shim.h"

// The stubs of the hot functions test these two.
__thread u64 bytes_to_sample;
struct sample_filter sample_filter;

static __thread u64 random_state; // 0 before a thread's first allocation

// The distances between samples are exponentially distributed. Every byte then has the same chance,
// whatever pattern the program allocates in.
static u64 draw_distance(void) {
    enum { FRACTION_BITS = 16, LN_2 = 45426 }; // with so many bits after the point
    u64 uniform = digest_term(random_state += GOLDEN_RATIO, 0) | 1;
    u64 zeros = __builtin_clzll(uniform), mantissa = uniform << zeros >> 32;
    u64 minus_log2 = (zeros + 1) << FRACTION_BITS;
    // Each squaring of a number between 1 and 2 gives the next bit of its logarithm.
    for (u64 bit = 1 << (FRACTION_BITS - 1); bit; bit /= 2) {
        mantissa = mantissa * mantissa >> 31;
        if (mantissa >> 32) {
            mantissa /= 2;
            minus_log2 -= bit;
        }
    }
    return minus_log2 * LN_2 * HOST_SAMPLE_BYTES >> 2 * FRACTION_BITS;
}

// has_counted says that the stub has found the size to be more than was left.
int counts_down_to_sample(u64 size, int has_counted) {
    if (!random_state) {
        random_state = digest_term(thread_pointer(), ADD(header->order, 1)) | 1;
        bytes_to_sample = draw_distance();
        has_counted = 0;
    }
    if (!has_counted && size <= bytes_to_sample) {
        bytes_to_sample -= size;
        return 0;
    }
    bytes_to_sample = draw_distance();
    return 1;
}

void stop_sampling(void) {
    bytes_to_sample = -1;
}

// Most buckets have at most one address, so only the first of these rows becomes resident.
enum { WAYS = 15 };
_Static_assert(WAYS << GROUP_BITS < 256, "the count of a group must fit in a byte");
static void *table;
typedef u64 table_row[BUCKETS];

static u64 bucket_of(u64 address) {
    return address * SAMPLE_HASH >> (64 - BUCKET_BITS);
}

// No other thread can free the address before the call that returns it has ended.
int add_sample(u64 address) {
    table_row *rows = map_once(&table, WAYS * sizeof *rows);
    u64 bucket = bucket_of(address);
    remove_sample(address); // a function that is not hooked has freed it
    for (int way = 0; rows && way < WAYS; way++) {
        if (COMPARE_AND_SWAP(rows[way][bucket], 0, address)) {
            ADD(sample_filter.buckets[bucket], 1);
            ADD(sample_filter.groups[bucket >> GROUP_BITS], 1);
            return 1;
        }
    }
    return 0;
}

int remove_sample(u64 address) {
    u64 bucket = bucket_of(address);
    if (!address || !LOAD(sample_filter.buckets[bucket]))
        return 0;
    table_row *rows = LOAD(table);
    for (int way = 0; way < WAYS; way++) {
        if (LOAD(rows[way][bucket]) == address && COMPARE_AND_SWAP(rows[way][bucket], address, 0)) {
            ADD(sample_filter.buckets[bucket], -1);
            ADD(sample_filter.groups[bucket >> GROUP_BITS], -1);
            return 1;
        }
    }
    return 0;
}
