// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// The few kernel definitions that the programs use, so that the object depends on no system header.
// Field offsets are relocated at load from the running kernel's BTF.
#pragma once

#include "wire.h"

#define SEC(name) __attribute__((section(name), used))
// Declares a map. libbpf's convention gives each number as the length of an array.
#define MAP(name, kind, flags, entries, ...)                                                       \
    struct {                                                                                       \
        int (*type)[kind], (*map_flags)[flags], (*max_entries)[entries];                           \
        __VA_ARGS__;                                                                               \
    } name SEC(".maps")
#define ENTRY(key_type, value_type)                                                                \
    key_type *key;                                                                                 \
    value_type *value
// The verifier checks such a function once, and not on each path that leads to it.
#define VERIFIED_ONCE __attribute__((noinline))
// Keeps the compiler from testing a copy of a value: the verifier must see the bound on the same
// register that is used.
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))
#define RELOCATED __attribute__((preserve_access_index))

enum { MAP_HASH = 1, MAP_ARRAY = 2, MAP_RINGBUF = 27, MAP_TASK_STORAGE = 29 };
enum { F_NO_PREALLOC = 1, F_MMAPABLE = 1 << 10 };
enum { STORAGE_CREATE = 1 };
enum { RING_NO_WAKEUP = 1, RING_FORCE_WAKEUP = 2 };
enum { RING_AVAILABLE_DATA = 0, RING_SIZE = 1 };
enum { MAX_LOOP = 1 << 23 };
enum { SIGKILL = 9 };

struct upid {
    int nr;
    struct pid_namespace *ns;
} RELOCATED;

struct pid {
    unsigned int level;
    struct upid numbers[];
} RELOCATED;

typedef struct {
    int counter;
} RELOCATED atomic_t;

typedef struct {
    unsigned long sig[1];
} RELOCATED sigset_t;

struct sigpending {
    sigset_t signal;
} RELOCATED;

struct signal_struct {
    atomic_t live;
} RELOCATED;

struct return_instance {
    unsigned long stack;
    unsigned long orig_ret_vaddr;
    struct return_instance *next;
} RELOCATED;

struct uprobe_task {
    struct return_instance *return_instances;
} RELOCATED;

struct xol_area {
    unsigned long vaddr; // it begins with the trampoline
} RELOCATED;

struct uprobes_state {
    struct xol_area *xol_area;
} RELOCATED;

struct mm_struct {
    unsigned long start_stack;
    struct uprobes_state uprobes_state;
} RELOCATED;

struct task_struct {
    int tgid;
    unsigned int ptrace;
    struct task_struct *parent; // the tracer, if there is one
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct signal_struct *signal;
    struct sigpending pending;
    struct uprobe_task *utask;
} RELOCATED;

#define HELPER(number, result, name, ...) static result (*const name)(__VA_ARGS__) = (void *)number

HELPER(1, void *, bpf_map_lookup_elem, void *map, const void *key);
HELPER(2, long, bpf_map_update_elem, void *map, const void *key, const void *value, u64 flags);
HELPER(3, long, bpf_map_delete_elem, void *map, const void *key);
HELPER(5, u64, bpf_ktime_get_ns, void);
HELPER(113, long, bpf_probe_read_kernel, void *to, u32 size, const void *from);
HELPER(130, long, bpf_ringbuf_output, void *ring, void *data, u64 size, u64 flags);
HELPER(134, u64, bpf_ringbuf_query, void *ring, u64 flags);
HELPER(148, long, bpf_copy_from_user, void *to, u32 size, u64 from);
HELPER(156, void *, bpf_task_storage_get, void *map, struct task_struct *task, void *value,
       u64 flags);
HELPER(158, struct task_struct *, bpf_get_current_task_btf, void);
HELPER(174, u64, bpf_get_attach_cookie, void *context);
HELPER(181, long, bpf_loop, u32 count, void *callback, void *context, u64 flags);
HELPER(191, long, bpf_copy_from_user_task, void *to, u32 size, u64 from, struct task_struct *task,
       u64 flags);
