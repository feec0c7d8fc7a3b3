// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only

// The probes on hooked functions.
#include "tree.h"
#include "walk.h"

// The kernel offers its tracing helpers only to programs under a licence compatible with its own.
char probes_license[] SEC("license") = "GPL";

INLINE void count_lost_record(void) {
    struct control *shared = get_control();
    if (shared)
        __sync_fetch_and_add(&shared->lost_records, 1);
}

static long create_storage(u64 unused, void *no_context) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct control *shared = get_control();
    struct member *member = bpf_task_storage_get(&members, task, 0, STORAGE_CREATE);
    if (!shared || !member)
        return 0;
    struct thread *thread = bpf_task_storage_get(&threads, task, 0, STORAGE_CREATE);
    if (!thread)
        return 0;
    if (!member->pid)
        *member = identify(shared, task);
    thread->self = *member;
    return 1;
}

INLINE struct thread *current_thread(int at_return) {
    // The kernel's allocator takes no lock here, and fails while another CPU has it.
    enum { ATTEMPTS = 10000 };
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = bpf_task_storage_get(&threads, task, 0, 0);
    // A perf event's return probe also fires in any other process that has one at that place.
    if (thread || at_return)
        return thread;
    bpf_loop(ATTEMPTS, create_storage, 0, 0);
    thread = bpf_task_storage_get(&threads, task, 0, 0);
    if (!thread)
        count_lost_record();
    return thread;
}

// Starts thread->record from the arguments in thread->words.
INLINE void begin_record(struct thread *thread, u32 index, const struct hook *hook, u8 flags) {
    struct record *record = &thread->record;
    record->pid = thread->self.pid;
    record->tid = thread->self.tid;
    record->hook = index;
    record->flags = flags | (thread->announced ? 0 : RECORD_NEW_THREAD);
    record->result = flags & RECORD_RETURN ? thread->words[RESULT_WORD] : 0;
    record->frame_count = 0;
    // An allocation usually leaves its address in the caller's frame, which the walk reads anyway.
    thread->window.address = 0;
    if (hook->operand_count)
        fetch_operand(&thread->window, record, hook, thread->words, 0);
    for (u32 i = 1; i < MAX_OPERANDS && i < hook->operand_count; i++)
        fetch_operand(0, record, hook, thread->words, i);
}

INLINE int try_send(struct thread *thread) {
    u64 words = thread->record_words;
    OPAQUE(words);
    if (words > sizeof(struct record) / sizeof(u64) + MAX_FRAMES + LABEL_WORDS)
        return 0;
    // Waking the reader costs as much as the probe, so it polls until the ring starts to fill.
    // Even asking how full it is costs a tenth as much.
    enum { RECORDS_PER_LOOK = 16 };
    int filling = thread->attempts++ % RECORDS_PER_LOOK == 0 && is_filling(&records);
    thread->record.order = bpf_ktime_get_ns();
    return !bpf_ringbuf_output(&records, &thread->record, words * sizeof(u64),
                               filling ? RING_FORCE_WAKEUP : RING_NO_WAKEUP);
}

static long send_again(u64 unused, struct walk *walk) {
    if (!wait_for(0, 0))
        return 1;
    walk->thread->sent = try_send(walk->thread);
    return walk->thread->sent ? 1 : 0;
}

INLINE void send_record(struct thread *thread) {
    enum { ATTEMPTS = 1000 };
    thread->sent = try_send(thread);
    if (!thread->sent && lossless)
        bpf_loop(ATTEMPTS, send_again, &(struct walk){.thread = thread}, 0);
    if (thread->sent)
        thread->announced = 1;
    else
        count_lost_record();
}

INLINE int is_muted(const struct thread *thread) {
    return !thread->announced && bpf_map_lookup_elem(&muted, &thread->self.pid);
}

VERIFIED_ONCE int add_labels(struct thread *thread) {
    if (!thread)
        return 0;
    u64 words = thread->record_words;
    OPAQUE(words);
    if (words <= sizeof(struct record) / sizeof(u64) + MAX_FRAMES)
        thread->record_words +=
            append_labels(&thread->record, (u64 *)&thread->record + words, &thread->labels);
    return 0;
}

// Reports the call that thread->words and thread->frame describe.
INLINE void report(struct thread *thread, u32 index, const struct hook *hook, u8 flags) {
    begin_record(thread, index, hook, flags);
    if (!condition_is_true(&hook->report_if, &thread->record))
        return;
    const struct cache *cache = hook->flags & HOOK_MEASURE ? get_rules() : 0;
    if (cache && wants_measure(hook, &thread->record, thread->words[RESULT_WORD], cache))
        ask(MESSAGE_MEASURE, &thread->self, index, flags & RECORD_RETURN);
    int with_stack = wants_stack(hook, &thread->record);
    if (with_stack) {
        if (!(flags & RECORD_RETURN))
            find_caller(&thread->frame);
        thread->record.frame_count = walk_python(thread);
        find_labels(thread);
        append_stack(thread, hook->flags & HOOK_OP_NAME);
    }
    thread->record_words = record_words(&thread->record, hook);
    if (with_stack)
        add_labels(thread);
    send_record(thread);
}

// Returns the slot of a call or, with a caller_sp of 0, a free slot.
INLINE struct pending *find_pending(struct thread *thread, u64 caller_sp, u32 hook) {
#pragma unroll
    for (int i = 0; i < MAX_PENDING; i++) {
        struct pending *call = &thread->pending[i];
        if (caller_sp ? call->caller_sp == caller_sp && call->hook == hook : !call->running)
            return call;
    }
    return 0;
}

// A silent call is stored as if a call inside it had been reported, so its return is not reported.
INLINE void remember_call(struct thread *thread, u64 sp, u32 index, const struct hook *hook,
                          int silent) {
    struct pending *call = find_pending(thread, sp, index);
    if (!call)
        call = find_pending(thread, 0, 0);
    // Calls never nest this deep, so the slots hold calls that were jumped out of.
    if (!call)
        call = &thread->pending[thread->evictions++ % MAX_PENDING];
    call->caller_sp = sp;
    call->hook = index;
    call->running = 1;
    call->reported = thread->reported[hook->op % MAX_OPS] - silent;
    __builtin_memcpy(call->words, thread->words, sizeof call->words);
}

// enter and leave return whether there is something to report.
INLINE int enter(struct pt_regs *regs, struct thread *thread, u32 index, const struct hook *hook) {
    // A thread that is being killed will make no more calls to miss.
    if (hook->flags & HOOK_HOLD && !ask(MESSAGE_HOLD, &thread->self, index, 0) &&
        !is_killed(bpf_get_current_task_btf()))
        count_missed_hold();

    register_arguments(regs, thread->words);
    u64 stack_words = hook->stack_words;
    if (stack_words && stack_words <= STACK_WORDS)
        bpf_copy_from_user(&thread->words[REGISTER_WORDS], stack_words * sizeof(u64),
                           caller_sp(regs));
    int silent = hook->flags & HOOK_ENTRY && is_muted(thread);
    if (hook->flags & HOOK_RETURN)
        remember_call(thread, caller_sp(regs), index, hook, silent);
    thread->frame = frame_at_entry(regs);
    return hook->flags & HOOK_ENTRY && !silent;
}

INLINE int leave(struct pt_regs *regs, struct thread *thread, u32 index, const struct hook *hook) {
    thread->frame = frame_at_return(regs);
    struct pending *call = find_pending(thread, thread->frame.sp, index);
    if (!call) {
        // If nothing was evicted, the call began before the probes were placed: a forked child has
        // its parent's breakpoints, and gets its own probes inside its first call. The driver's
        // calls inside it are reported.
        if (thread->evictions)
            count_lost_record();
        return 0;
    }
    call->running = 0;
    if (!thread->has_used_cuda && hook->flags & HOOK_CUDA && !(u32)call_result(regs)) {
        thread->has_used_cuda = 1;
        set_cuda_started(thread->self.pid, 1);
    }
    u8 *reported = &thread->reported[hook->op % MAX_OPS];
    if (*reported != call->reported || is_muted(thread))
        return 0;
    ++*reported;

    __builtin_memcpy(thread->words, call->words, sizeof thread->words);
    thread->words[RESULT_WORD] = call_result(regs);
    return 1;
}

// One program serves entries and returns, because verifying it takes most of the startup time.
SEC("uprobe.multi.s")
int on_call(struct pt_regs *regs) {
    u64 cookie = bpf_get_attach_cookie(regs);
    u32 index = cookie % COOKIE_RETURN;
    const struct hook *hook = array_element(&hooks, index);
    u8 flags = cookie & COOKIE_RETURN ? RECORD_RETURN : 0;
    struct thread *thread = current_thread(flags);
    if (!hook || !thread)
        return 0;
    if (flags ? leave(regs, thread, index, hook) : enter(regs, thread, index, hook))
        report(thread, index, hook, flags);
    return 0;
}
