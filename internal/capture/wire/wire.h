// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// The structures that pass between vramprof and the code that runs in a traced thread.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef short i16;
typedef int i32;

// The build defines ARCH as Go names it. With amd64, ARCH_FILE(wire) is "wire_amd64.h".
#define ARCH_FILE(name) ARCH_FILE_FOR(name, ARCH)
#define ARCH_FILE_FOR(name, arch) JOINED_FILE(name, arch)
#define JOINED_FILE(name, arch) QUOTED(name##_##arch.h)
#define QUOTED(text) #text

#include ARCH_FILE(wire)

enum {
    MAX_HOOKS = 256,
    MAX_OPERANDS = 8,
    MAX_OPS = 128,
    MAX_FRAMES = 512,
    MAX_OP_NAME_WORDS = 32,
    STACK_WORDS = 8,
    RESULT_WORD = REGISTER_WORDS + STACK_WORDS,
    CALL_WORDS = RESULT_WORD + 1,
};

// Where one value of a call is: an argument word or the result, or memory that the word points to.
struct operand {
    u8 word;
    u8 load; // bytes to load from the word plus offset; 0 for the word itself
    u16 offset;
};

enum hook_flag {
    HOOK_ENTRY = 1 << 0,   // report before the function runs
    HOOK_RETURN = 1 << 1,  // report after it
    HOOK_STACK = 1 << 2,   // the last report carries the call stack
    HOOK_HOLD = 1 << 3,    // wait at the entry until vramprof has looked at the process
    HOOK_EXEC = 1 << 4,    // it may be called in a vfork child, on its parent's memory
    HOOK_OP_NAME = 1 << 5, // the name of the thread's op goes with the stack
    HOOK_EXIT = 1 << 6,    // it ends the process
    HOOK_MEASURE = 1 << 7, // wait before a report until vramprof has read NVML
    HOOK_CUDA = 1 << 8,    // if it returns 0, CUDA has started in this process
    // It makes a tensor, and is not reported. Its operands are the sizes, the rank and the dtype.
    HOOK_NOTES_TENSOR = 1 << 9,
    HOOK_NOTES_OBJECT = 1 << 10, // the last of those operands is the tensor instead
    // It frees its first operand at the entry, whatever the other arguments are.
    HOOK_FREES = 1 << 11,
    HOOK_SAMPLED = 1 << 12, // it is a function of host memory
};

// A test of one operand. With a mask of 0 it is always true.
struct condition {
    u64 mask, value;
    u32 operand;
    u32 negated;
};

// One row of the hook table.
struct hook {
    u16 flags;
    u8 op; // a call stays silent at its return if a call inside it reported the same op
    u8 stack_words;
    u8 operand_count;
    struct operand operands[MAX_OPERANDS];
    struct condition report_if, stack_if;
    u64 measure_mask, measure_value; // at the return, HOOK_MEASURE is only for such a result
};

enum record_flag {
    RECORD_RETURN = 1 << 0,
    RECORD_TRUNCATED = 1 << 1,
    RECORD_NEW_THREAD = 1 << 2, // the thread's first record: its ID may have been used before
    RECORD_UNREADABLE = 1 << 3, // an operand's pointer was bad
    // The last frames are the words of an op's name, and then how many those are.
    RECORD_OP_NAME = 1 << 4,
    RECORD_ABBREVIATED = 1 << 5, // vramprof knows the stack by its digest, so it is left out
    RECORD_LABELS = 1 << 6,      // struct labels follows the end of the record
};

// One report of one call. frame_count addresses follow it, leaf first, each inside a call
// instruction or at an instruction that a signal interrupted. Python frames come before them and
// are counted with them; see python_wire.h. With no frames, it ends after the hook's last operand.
struct record {
    u64 order; // grows over all processes
    u32 pid;
    u32 tid;
    u32 result;
    u8 hook;
    u8 flags;
    u16 frame_count;
    u64 digest;
    u64 values[MAX_OPERANDS];
};

enum { MAX_RANK = 8 };

// What goes with a stack but is no part of it, so that it makes no new stacks. It ends after the
// sizes that are in use.
struct labels {
    u64 nodes_made;  // by this thread, which is also the number of its next autograd node
    u64 node;        // the number of the node that this thread is running backward
    u32 thread;      // PyTorch's number for this thread; 0 if it has made no node
    u32 node_thread; // the same for the thread that made the node; 0 outside a backward pass
    u32 module;      // vramprof's number for the innermost module; 0 for none
    u8 has_shape, dtype, rank, unused;
    u64 sizes[MAX_RANK];
};

enum { LABEL_WORDS = sizeof(struct labels) / sizeof(u64) };

// The same numbers as unwind.Kind.
enum rule_kind { RULE_UNKNOWN, RULE_CALL, RULE_SIGNAL, RULE_OUTERMOST };

enum rule_trait {
    RULE_INDIRECT = 1 << 0, // the CFA is in memory
    RULE_PLAIN = 1 << 1,    // an ordinary frame, for which the walkers have a fast path
};

// The cache also says where a library keeps its op's name, under an address in it plus this.
#define OP_NAME_KEY (1ULL << 62)

struct thread_local_place {
    u64 library; // the loader's number for it; 0 if there is no such variable
    u32 offset;
    u16 string_bytes; // if not 0, the variable is a list of scopes, whose strings have this size
    u16 zero;         // a rule has its kind here
};

enum { RULE_SET_BITS = 15, RULE_SETS = 1 << RULE_SET_BITS, RULE_WAYS = 4 };

// vramprof writes these while traced threads read them. The version is odd during a write.
struct rule_entry {
    u64 pc;
    u32 pid;
    u32 version;
    struct rule rule;
};

struct rule_set {
    struct rule_entry ways[RULE_WAYS];
};

enum { STACK_SETS = 1 << 13, STACK_WAYS = 4, PAUSES = 509 };

// A fact says what one word of a process holds. From its highest bits down it has the word's
// address, a flag, and a hash of the value. python_labels.h explains their use.
enum { FACT_ADDRESS_SHIFT = 20, FACT_MAY_BE_FREED = 1 << (FACT_ADDRESS_SHIFT - 1) };
enum { FACT_ROWS = 1 << 15, ROW_FACTS = 7, MAX_FACT_ROWS = 32 };

// Rows form chains, which share their beginnings as the paths of modules do.
struct fact_row {
    u32 serial;           // from 1; it also gives the row's place, and is 0 during a write
    u32 previous;         // a serial, or 0
    u64 facts[ROW_FACTS]; // up to the first 0
};

struct cache {
    struct rule_set sets[RULE_SETS];
    // The stacks that vramprof knows. They lie close together, since each page costs a TLB miss.
    u64 stack_keys[STACK_SETS][STACK_WAYS];
    struct fact_row facts[FACT_ROWS];
    _Alignas(PAGE) u32 epoch; // grows when a rule is withdrawn
    // While its word is set, a process does not ask for a reading of NVML at calls of one op.
    u32 pauses[PAUSES];
};

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

static inline u32 rule_set_index(u32 pid, u64 pc) {
    return (pc ^ (u64)pid << 40) * GOLDEN_RATIO >> (64 - RULE_SET_BITS);
}

static inline u64 stack_key(u32 pid, u64 digest) {
    return digest ^ pid * GOLDEN_RATIO;
}

static inline u32 pause_index(u32 pid, u8 op) {
    return (pid * MAX_OPS + op) % PAUSES;
}

static inline u64 fact_address(u64 fact) {
    return (fact >> FACT_ADDRESS_SHIFT) * sizeof(u64);
}

static inline u64 fact_hash(u64 word) {
    return word * GOLDEN_RATIO >> (64 - FACT_ADDRESS_SHIFT + 1);
}

static inline u64 fact_digest(u64 digest, u64 word) {
    return (digest << 7 | digest >> 57) + word * GOLDEN_RATIO;
}
