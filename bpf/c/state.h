// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// The maps and settings of the probes.
#pragma once

#include "capture.h"
#include "kernel.h"

#define PYTHON_CHEAP_HOPS 0
#define PYTHON_REPEAT(times, step, context) bpf_loop(times, step, context, 0)
#include "python_labels.h"

// Fixed at load.
const volatile u8 lossless;
const volatile u64 silence_timeout_ns; // how long a thread waits without a heartbeat
const volatile u64 request_timeout_ns; // how long it waits for an answer in any case
const volatile u8 follows_forks;
const volatile u32 max_discovery_waiters; // how many threads may wait in the discovery probe

enum __attribute__((packed)) message_kind {
    MESSAGE_FORK,
    MESSAGE_EXEC,
    MESSAGE_EXIT,
    MESSAGE_HOLD,
    MESSAGE_RULE,
    MESSAGE_PYTHON,
    MESSAGE_DISCOVERY,
    MESSAGE_THREAD_EXIT,
    MESSAGE_MEASURE, // the argument is the hook, and the fingerprint is 1 at its return
};

// Something that vramprof must handle at once. With a ticket it is a request: a thread waits for
// the answer.
// It has no padding, since the verifier refuses to send bytes that were never written. It is
// small because old kernels allow 512 bytes of stack for a whole chain of calls.
struct message {
    u64 order;
    u64 argument;    // the pc of MESSAGE_RULE, the hook of MESSAGE_HOLD, the parent of MESSAGE_FORK
    u64 fingerprint; // of MESSAGE_PYTHON, whose argument is the key
    u64 frame;       // of MESSAGE_PYTHON
    u32 pid;
    u32 tid;           // the thread that caused it
    u32 ticket;        // 0 if nobody waits
    u8 ptrace_stopped; // after fork or exec: vramprof is its tracer, so it has not run yet
    u8 shares_memory;  // after fork: it runs in its parent's memory
    u8 cuda_unusable;  // after fork: an ancestor started CUDA, so it is unusable until exec
    enum message_kind kind;
};

// A probe's cookie is its row in the hook table, with this added for a return.
enum cookie { COOKIE_RETURN = MAX_HOOKS };

enum { TICKETS = 1 << 14 };

// Mapped into vramprof, which writes heartbeat and answers.
struct control {
    u32 heartbeat;
    u32 silent_at; // the heartbeat at which a thread's wait timed out
    u32 next_ticket;
    u32 tracer_gone;
    u32 tracer_tgid;
    u32 pid_level; // the depth of vramprof's PID namespace
    u64 pid_namespace;
    u64 discovery_waiters;
    u64 lost_records;
    u64 missed_holds;
    u32 answers[TICKETS];
};

// The main thread of each traced process has one. Other threads get theirs as they start, or else
// at their first probe.
struct member {
    u32 pid, tid; // as vramprof's PID namespace knows them
};

enum { MAX_PENDING = 8 };

// A call that has been entered. After a longjmp it never returns. A wrapper that tail-calls a
// function of its own name shares one slot with it, so the slot must outlast the first return.
struct pending {
    u64 caller_sp;
    u16 hook;
    u16 running; // 0 if the slot may be taken
    u8 reported; // the thread's count for this op at the entry
    u64 words[CALL_WORDS];
};

// A copy of an aligned piece of the stack, since each read of the process costs as much as this.
enum { WINDOW_BYTES = 1024 };

struct memory {
    u64 address; // 0 for none
    u64 words[WINDOW_BYTES / sizeof(u64)];
};

INLINE u64 window_word(const struct memory *window, u64 address) {
    return window->words[address % WINDOW_BYTES / sizeof(u64)];
}

// A thread's working memory. The programs sleep, so nothing can be kept per CPU.
struct thread {
    struct member self;
    u16 announced, has_used_cuda;
    u16 walk_complete, sent;
    u32 evictions;        // from pending
    u32 attempts;         // to send a record
    u8 reported[MAX_OPS]; // how many returns have been reported, by op
    struct pending pending[MAX_PENDING];
    u64 words[CALL_WORDS];
    struct python_memo python_memo;
    struct python_walk python_walk;
    _Alignas(u64) u8 python_view[VIEW_BYTES];
    struct python_anchors anchors;
    struct frame frame;
    u64 trampoline; // what a return probe puts in the place of a return address
    struct memory window;
    struct labels labels;
    u64 digest_sum, record_words;
    struct record record;
    u64 frames[MAX_FRAMES + LABEL_WORDS];
};

// Newer kernels allocate at most 8 KiB for a task's storage, with a header of their own.
_Static_assert(sizeof(struct thread) <= 8192 - 128, "a thread's memory fits in task storage");

MAP(control, MAP_ARRAY, F_MMAPABLE, 1, ENTRY(u32, struct control));
MAP(hooks, MAP_ARRAY, F_MMAPABLE, MAX_HOOKS, ENTRY(u32, struct hook));
MAP(rules, MAP_ARRAY, F_MMAPABLE, 1, u32 *key; int (*value_size)[sizeof(struct cache)]);
MAP(members, MAP_TASK_STORAGE, F_NO_PREALLOC, 0, ENTRY(int, struct member));
MAP(threads, MAP_TASK_STORAGE, F_NO_PREALLOC, 0, ENTRY(int, struct thread));
MAP(records, MAP_RINGBUF, 0, 1 << 24);
MAP(messages, MAP_RINGBUF, 0, 1 << 21);

// The processes that have started CUDA, and those forked from them since. If one is missing here,
// its children only get probes that they do not need.
MAP(cuda_started, MAP_HASH, 0, 1 << 13, ENTRY(u32, u8));

// The running processes that vramprof is placing probes in. They report nothing yet, because a
// thread that needed an unwind rule would have to wait until that work is done.
MAP(muted, MAP_HASH, 0, 1 << 10, ENTRY(u32, u8));

// Keeps the type in the object, for the Go side to be generated from.
const struct message *message_type __attribute__((unused));
const enum cookie cookie_type __attribute__((unused));

INLINE void *array_element(void *map, u32 index) {
    return bpf_map_lookup_elem(map, &index);
}

INLINE const struct cache *get_rules(void) {
    return array_element(&rules, 0);
}

INLINE void set_cuda_started(u32 pid, int started) {
    if (started)
        bpf_map_update_elem(&cuda_started, &pid, &(u8){1}, 0);
    else
        bpf_map_delete_elem(&cuda_started, &pid);
}

INLINE struct control *get_control(void) {
    return array_element(&control, 0);
}
