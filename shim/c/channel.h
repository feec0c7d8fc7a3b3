// The memory that vramprof shares with the shims of a process tree. It is one file: the header,
// the rule cache, and a ring for each process.
#pragma once

#include "wire.h"

enum {
    CACHE_LINE = 64,
    TOKEN_BYTES = 16,
    REQUEST_SLOTS = 128,
    SLOT_DATA_BYTES = 16 << 10,
    RING_WORDS = 1 << 17,
    PATCH_BYTES = 40,
    // What the kernel writes into a robust futex whose owner has died.
    OWNER_DIED = 1 << 30,
    // Each program locks this byte of the file for as long as it, or a fork of it, maps the header.
    PRESENCE_BYTE = 0,
};

// A thread waits this long while vramprof shows no sign of life, and this long in all.
enum { SILENCE_LIMIT_SECONDS = 30, WAIT_LIMIT_SECONDS = 600 };

// Why a process could not get a ring.
enum obstacle { OBSTACLE_UNKNOWN, OBSTACLE_DESCRIPTORS, OBSTACLE_MEMORY, OBSTACLES };

// A thread claims a slot and writes a request. Until vramprof answers, it may give the thread
// commands.
enum slot_state {
    SLOT_FREE,
    SLOT_CLAIMED,
    SLOT_REQUESTED,
    SLOT_TAKEN,
    SLOT_COMMAND,
    SLOT_COMMAND_DONE,
    SLOT_ANSWERED
};

enum request_kind {
    // arguments: the parent's ring or 0, the thread, the addresses of the hooks' entry and of
    // the sample_filter, and the offset of bytes_to_sample from the thread pointer.
    // The answer: the process's ring, and its PID as vramprof sees it.
    REQUEST_CONNECT,
    // The list of libraries has changed. arguments: whether some went unannounced, and the first
    // and last address of the new ones. The last is 0 if that is not the only change.
    REQUEST_LOADED,
    REQUEST_HOLD,    // arguments: the hook, then its first operands
    REQUEST_RULE,    // arguments: the pc
    REQUEST_LEAVE,   // the program is about to start again without the shim
    REQUEST_PYTHON,  // arguments: the key, the fingerprint, a frame
    REQUEST_MEASURE, // arguments: the hook, the thread, whether the call has returned
};

// Each leaves a result or a negative errno in arguments[0].
enum command {
    COMMAND_READ,      // arguments: address, size. Gives how many bytes are in data
    COMMAND_DIRECTORY, // puts the working directory in data
    COMMAND_ALLOCATE,  // arguments: a nearby address, size. Gives the address
    COMMAND_WRITE,     // arguments: address, size. Copies data into allocated memory
    COMMAND_PATCH,     // arguments: count, protection afterwards. data holds struct patch
};

enum { PATCH_MISMATCH = 1 };

struct patch {
    u64 address;
    u32 size;
    i32 result; // 0, PATCH_MISMATCH or a negative errno
    u8 expected[PATCH_BYTES], replacement[PATCH_BYTES];
};

struct request_slot {
    u32 state;
    u32 kind;    // a request_kind or a command
    u32 ring;    // of the asking process, from 1; 0 if it has none
    u32 own_pid; // as the process sees it
    u64 order;
    u64 has_lock; // on the byte of the file at `order`, by which one with no ring is identified
    u64 arguments[5];
};

// The mean distance between two samples of host memory.
enum { HOST_SAMPLE_BYTES = 512 << 10 };

// What a function of host memory does. calls.Op describes each.
enum host_role {
    HOST_NONE,
    HOST_ALLOC,
    HOST_ALLOC_AROUND,
    HOST_NEW,
    HOST_FREE,
    HOST_MAP,
    HOST_UNMAP,
    HOST_REMAP,
    HOST_CELL,
    HOST_OBJECT,
    HOST_COLLECT,
};

// The stub of free looks the address up in these counts of samples, and most calls go straight on.
// The buckets are too many to stay in the CPU's cache, so it first looks at a whole group of them.
#define SAMPLE_HASH 0x9e3779b97f4a7c15ul
enum { BUCKET_BITS = 16, BUCKETS = 1 << BUCKET_BITS, GROUP_BITS = 4 };
struct sample_filter {
    u8 groups[BUCKETS >> GROUP_BITS];
    u8 buckets[BUCKETS];
};

enum { NO_PARAMETER = 0xff };

struct host_hook {
    u8 role;
    u8 size, count, freed; // parameters
};

struct header {
    u8 token[TOKEN_BYTES];
    u32 owner;         // a robust futex that vramprof holds
    u32 request_futex; // incremented and woken after each request
    u32 records_futex; // incremented and woken when a ring is filling
    u32 reader_asleep;
    u32 heartbeat; // changes about once a second, or more often
    u32 timed_out; // a thread has reached a limit on waiting, and has marked the owner as dead
    u64 lost_records;
    u32 lost_samples;         // whether there was no room for one
    u32 obstacles[OBSTACLES]; // whether a process has met each
    _Alignas(CACHE_LINE) u64 order;
    _Alignas(CACHE_LINE) struct hook hooks[MAX_HOOKS];
    struct host_hook host_hooks[MAX_HOOKS];
    struct request_slot slots[REQUEST_SLOTS];
    _Alignas(PAGE) u8 data[REQUEST_SLOTS][SLOT_DATA_BYTES];
};

// Positions count words and never wrap. Before each record is its commit word, which is written
// last.
struct ring {
    _Alignas(CACHE_LINE) u64 reserved;
    _Alignas(CACHE_LINE) u64 consumed;
    u32 room_futex;
    u32 writer_asleep;
    u32 stuck; // a record was begun and never finished, so there will be no more room
    _Alignas(PAGE) u64 words[RING_WORDS];
};

enum { COMMIT_SIZE_BITS = 16 };

// The word depends on the position, so that old data in the ring is not mistaken for it.
static inline u64 commit_word(u64 position, u64 words) {
    return ((position + 1) * GOLDEN_RATIO | 1ULL << 63) >> COMMIT_SIZE_BITS << COMMIT_SIZE_BITS |
           words;
}

enum {
    RULES_OFFSET = sizeof(struct header),
    RINGS_OFFSET = RULES_OFFSET + sizeof(struct cache),
};
