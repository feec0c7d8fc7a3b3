// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// Making a traced thread wait for vramprof.
//
// SIGSTOP would do, but a parent sees it: a shell reports a stopped job, and su or unshare stop
// themselves for good. So the thread polls inside the kernel instead. Nobody sees that, and it
// ends by itself if vramprof is killed or stopped.
#pragma once

#include "state.h"

struct wait {
    u64 began, since;
    struct message *request; // the request to be answered; null to wait for room for a record
    u32 heartbeat;
    u32 last_answer; // what was last seen where the answer will be
    u32 over;
    u32 succeeded;
};

INLINE int is_filling(void *ring) {
    return bpf_ringbuf_query(ring, RING_AVAILABLE_DATA) > bpf_ringbuf_query(ring, RING_SIZE) / 8;
}

INLINE int send_message(struct message *message) {
    message->order = bpf_ktime_get_ns();
    return bpf_ringbuf_output(&messages, message, sizeof *message, RING_FORCE_WAKEUP) == 0;
}

INLINE u32 answer_to(const struct control *shared, const struct message *request) {
    return READ_ONCE(shared->answers[request->ticket % TICKETS]);
}

INLINE int is_ready(const struct control *shared, struct wait *wait) {
    if (!wait->request)
        return bpf_ringbuf_query(&records, RING_AVAILABLE_DATA) <
               bpf_ringbuf_query(&records, RING_SIZE) / 2;
    u32 answer = answer_to(shared, wait->request);
    if (answer == wait->request->ticket)
        return 1;
    // Tickets share slots, so another's answer may have replaced ours while we had no CPU.
    if (answer != wait->last_answer && send_message(wait->request))
        wait->last_answer = answer;
    return 0;
}

INLINE int is_killed(const struct task_struct *task) {
    return task->pending.signal.sig[0] & 1 << (SIGKILL - 1);
}

INLINE int should_give_up(struct control *shared, struct wait *wait, struct task_struct *task) {
    u32 heartbeat = READ_ONCE(shared->heartbeat);
    u64 now = bpf_ktime_get_ns();
    if (heartbeat != wait->heartbeat) {
        wait->heartbeat = heartbeat;
        wait->since = now;
    }
    if (now - wait->since > silence_timeout_ns)
        shared->silent_at = heartbeat;
    return READ_ONCE(shared->silent_at) == heartbeat || READ_ONCE(shared->tracer_gone) ||
           is_killed(task) || (wait->request && now - wait->began > request_timeout_ns);
}

// The read that yields the CPU holds the process's mmap lock, and placing a probe needs that lock
// in every process that maps the file. If reads are rare, the time slice nearly always ends between
// two of them, and the next read yields before it takes the lock.
enum { POLLS_PER_READ = 256 };

static long poll_once(u64 polls, struct wait *wait) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct control *shared = get_control();
    if (shared && is_ready(shared, wait))
        wait->succeeded = 1;
    if (!shared || wait->succeeded || should_give_up(shared, wait, task))
        return wait->over = 1;
    // This read passes a scheduling point, so that a kernel without preemption can run
    // vramprof on this CPU.
    u8 byte;
    if (polls % POLLS_PER_READ == POLLS_PER_READ - 1)
        bpf_copy_from_user_task(&byte, sizeof byte, task->mm->start_stack, task, 0);
    return 0;
}

static long poll_many(u64 unused, struct wait *wait) {
    bpf_loop(MAX_LOOP, poll_once, wait, 0);
    return wait->over ? 1 : 0;
}

INLINE int wait_for(struct message *request, u32 last_answer) {
    u64 now = bpf_ktime_get_ns();
    struct wait wait = {.request = request, .last_answer = last_answer, .began = now, .since = now};
    bpf_loop(MAX_LOOP, poll_many, &wait, 0);
    return wait.succeeded;
}

INLINE u32 new_ticket(struct control *shared) {
    return __sync_fetch_and_add(&shared->next_ticket, 1) | 1U << 31;
}

INLINE void count_missed_hold(void) {
    struct control *shared = get_control();
    if (shared)
        __sync_fetch_and_add(&shared->missed_holds, 1);
}

// Sends a request and waits for its answer.
VERIFIED_ONCE int ask_about(enum message_kind kind, const struct member *self, u64 argument,
                            u64 fingerprint, u64 frame) {
    if (!self)
        return 0;
    // Filling this first leaves no argument to be saved across a call, which would take more stack.
    struct message message = {.kind = kind,
                              .pid = self->pid,
                              .tid = self->tid,
                              .argument = argument,
                              .fingerprint = fingerprint,
                              .frame = frame};
    struct control *shared = get_control();
    if (!shared)
        return 0;
    // Requests for unwind rules would fill the ring while vramprof is stopped.
    if (kind != MESSAGE_HOLD && kind != MESSAGE_DISCOVERY &&
        READ_ONCE(shared->silent_at) == READ_ONCE(shared->heartbeat))
        return 0;
    message.ticket = new_ticket(shared);
    u32 last_answer = answer_to(shared, &message);
    return send_message(&message) && wait_for(&message, last_answer);
}

INLINE int ask(enum message_kind kind, const struct member *self, u64 argument, u64 fingerprint) {
    return ask_about(kind, self, argument, fingerprint, 0);
}
