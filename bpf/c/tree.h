// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Following a process tree through fork, exec and exit.
#pragma once

#include "wait.h"

// Reads a member of a task's struct upid for the depth of vramprof's PID namespace.
INLINE u64 read_upid(const struct control *shared, const void *in_first, u32 bytes) {
    u32 size = __builtin_preserve_type_info(*(struct upid *)0, /* its size */ 1);
    u64 value = 0, offset = (u64)shared->pid_level * size;
    OPAQUE(offset);
    bpf_probe_read_kernel(&value, bytes, in_first + (offset & 0xfff));
    return value;
}

INLINE u32 visible_id(const struct control *shared, struct task_struct *task) {
    return read_upid(shared, &task->thread_pid->numbers[0].nr, sizeof(u32));
}

INLINE u64 namespace_of(const struct control *shared, struct task_struct *task) {
    return read_upid(shared, &task->thread_pid->numbers[0].ns, sizeof(u64));
}

INLINE int is_visible(const struct control *shared, struct task_struct *task) {
    return task->thread_pid->level >= shared->pid_level &&
           namespace_of(shared, task) == shared->pid_namespace;
}

INLINE struct member identify(const struct control *shared, struct task_struct *task) {
    return (struct member){visible_id(shared, task->group_leader), visible_id(shared, task)};
}

// This also finds the process of a thread that existed before an attach.
INLINE struct member *find_member(struct task_struct *task) {
    struct member *member = bpf_task_storage_get(&members, task, 0, 0);
    return member ? member : bpf_task_storage_get(&members, task->group_leader, 0, 0);
}

// vramprof runs this once, to record its own PID and PID namespace.
SEC("raw_tp")
int identify_tracer(void *unused) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct control *shared = get_control();
    if (shared) {
        shared->tracer_tgid = task->tgid;
        shared->pid_level = task->thread_pid->level;
        shared->pid_namespace = namespace_of(shared, task);
    }
    return 0;
}

// A tracepoint cannot wait. vramprof holds the new process through ptrace instead.
INLINE void announce(const struct control *shared, struct task_struct *task,
                     struct message *message) {
    message->ptrace_stopped = task->ptrace && (u32)task->parent->tgid == shared->tracer_tgid;
    if (!send_message(message))
        count_missed_hold();
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *arguments) {
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    struct member *from = find_member(parent);
    struct control *shared = get_control();
    if (!from || !shared || (!follows_forks && child->tgid != parent->tgid))
        return 0;
    struct member *to = 0;
    for (int i = 0; i < 16 && !to; i++)
        to = bpf_task_storage_get(&members, child, 0, STORAGE_CREATE);
    if (!to) {
        // A thread tries again at its first probe.
        if (child->tgid != parent->tgid)
            count_missed_hold();
        return 0;
    }
    to->tid = visible_id(shared, child);
    if (child->tgid == parent->tgid) {
        to->pid = from->pid;
        return 0;
    }
    to->pid = to->tid;

    struct message message = {.kind = MESSAGE_FORK,
                              .pid = to->pid,
                              .argument = from->pid,
                              .tid = visible_id(shared, parent),
                              .shares_memory = child->mm == parent->mm,
                              .cuda_unusable = bpf_map_lookup_elem(&cuda_started, &from->pid) != 0};
    set_cuda_started(to->pid, message.cuda_unusable);
    announce(shared, child, &message);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    struct member *member = bpf_task_storage_get(&members, task, 0, 0);
    struct control *shared = get_control();
    if (!member || !shared)
        return 0;
    struct message message = {.kind = MESSAGE_EXEC, .pid = member->pid, .tid = member->tid};
    // Whichever thread called exec now has the process's own ID.
    member->tid = member->pid;
    set_cuda_started(member->pid, 0);
    struct thread *thread = bpf_task_storage_get(&threads, task, 0, 0);
    if (thread) {
        thread->self = *member;
        thread->announced = thread->has_used_cuda = 0;
        thread->python_memo.interpreter = 0;
    }
    announce(shared, task, &message);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    struct control *shared = get_control();
    if (!shared)
        return 0;
    if (task->signal->live.counter) {
        // This message only saves memory, so it must not take the place of more important ones.
        struct thread *thread = bpf_task_storage_get(&threads, task, 0, 0);
        if (!thread || !thread->announced || is_filling(&messages))
            return 0;
        send_message(&(struct message){
            .kind = MESSAGE_THREAD_EXIT, .pid = thread->self.pid, .tid = thread->self.tid});
        return 0;
    }
    if ((u32)task->tgid == shared->tracer_tgid)
        shared->tracer_gone = 1;
    struct member *member = find_member(task);
    if (!member)
        return 0;
    set_cuda_started(member->pid, 0);
    send_message(&(struct message){.kind = MESSAGE_EXIT, .pid = member->pid});
    return 0;
}

// The agent's discovery probe on cuInit. It is on a file, and fires in every process.
SEC("uprobe.multi.s")
int on_discovery(void *unused) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct control *shared = get_control();
    if (!shared || !is_visible(shared, task))
        return 0;
    struct member self = identify(shared, task);
    // A thread keeps its CPU while it waits. Too many would starve the agent that they wait for.
    if (__sync_fetch_and_add(&shared->discovery_waiters, 1) >= max_discovery_waiters ||
        !ask(MESSAGE_DISCOVERY, &self, 0, 0)) {
        // Without a ticket, the message says that the thread did not wait.
        send_message(&(struct message){.kind = MESSAGE_DISCOVERY, .pid = self.pid});
    }
    __sync_fetch_and_add(&shared->discovery_waiters, -1);
    return 0;
}
