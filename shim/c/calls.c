// What happens at the entry and the return of a hooked function.
#include "shim.h"

static __thread struct {
    u8 announced;
    u8 reported[MAX_OPS]; // how many returns have been reported, by op
    // The address of its latest free, and where the record of that call's entry ends in the ring.
    u64 freed, freed_at;
} thread;

// It is a function of its own so that only calls with a stack need room for one.
static __attribute__((noinline)) void
send_with_stack(const struct connection *self, struct memory *memory, const struct call *call,
                const struct hook *hook, const struct record *record) {
    struct stacked_record out;
    struct labels labels;
    out.record = *record;
    append_stack(self, memory, caller_frame(call), hook, &out, &labels);
    u64 words = record_words(&out.record, hook);
    words += append_labels(&out.record, (u64 *)&out + words, &labels);
    send_record(self->ring, &out.record, words);
}

INLINE struct record describe(struct memory *memory, const struct call *call,
                              const struct hook *hook, u64 result) {
    u64 words[CALL_WORDS];
    for (int i = 0; i < REGISTER_WORDS; i++)
        words[i] = call->registers[i];
    for (int i = 0; i < hook->stack_words && i < STACK_WORDS; i++)
        words[REGISTER_WORDS + i] = call->stack_arguments[i];
    words[RESULT_WORD] = result;
    struct record record = {.hook = hook_number(call), .result = result};
    for (int i = 0; i < hook->operand_count && i < MAX_OPERANDS; i++)
        fetch_operand(memory, &record, hook, words, i);
    return record;
}

struct record describe_call(struct memory *memory, const struct call *call, u64 result) {
    return describe(memory, call, &header->hooks[hook_number(call)], result);
}

static __attribute__((noinline)) void await_reading(u32 ring, const struct record *record) {
    ask(&(struct request){.kind = REQUEST_MEASURE,
                          .ring = ring,
                          .arguments = {record->hook, record->tid, record->flags & RECORD_RETURN}});
}

// The runtime's free calls the driver's. If the process has reported nothing in between, the second
// record would say nothing new.
INLINE void send_free(struct ring *ring, struct record *record, u64 words) {
    if (record->values[0] == thread.freed && thread.freed_at == LOAD(ring->reserved))
        return;
    thread.freed = record->values[0];
    thread.freed_at = send_record(ring, record, words);
}

static void report(const struct connection *self, const struct call *call, const struct hook *hook,
                   u8 flags, u64 result) {
    struct memory memory = memory_around((u64)call);
    struct record record = describe(&memory, call, hook, result);
    if (!condition_is_true(&hook->report_if, &record))
        return;
    record.pid = self->pid;
    record.tid = thread_id();
    record.flags |= flags | (thread.announced ? 0 : RECORD_NEW_THREAD);
    thread.announced = 1;
    if (wants_measure(hook, &record, result, rules))
        await_reading(self->number, &record);
    if (wants_stack(hook, &record))
        send_with_stack(self, &memory, call, hook, &record);
    else if (hook->flags & HOOK_FREES && !(flags & RECORD_RETURN))
        send_free(self->ring, &record, record_words(&record, hook));
    else
        send_record(self->ring, &record, record_words(&record, hook));
}

static void hold(u32 ring, const struct call *call, const struct hook *hook) {
    struct record record = describe(&(struct memory){0}, call, hook, 0);
    struct request request = {.kind = REQUEST_HOLD,
                              .ring = ring,
                              .arguments = {record.hook, record.values[0], record.values[1]}};
    if (ring)
        ask(&request);
    else
        ask_without_ring(&request);
}

// Returns how many words of stack arguments to pass on if on_return is to be called.
int on_entry(struct call *call) {
    const struct hook *hook = &header->hooks[hook_number(call)];
    if (hook->flags & HOOK_SAMPLED)
        return on_host_entry(call);
    if (hook->flags & HOOK_NOTES_TENSOR) {
        struct memory memory = memory_around((u64)call);
        note_tensor(caller_frame(call).pc, hook, describe(&memory, call, hook, 0).values);
        return DO_NOT_WRAP;
    }
    // A request without a ring makes system calls that the program's seccomp filter may forbid.
    if (hook->flags & HOOK_EXIT) {
        u32 ring = own_ring();
        if (ring)
            hold(ring, call, hook);
        return DO_NOT_WRAP;
    }
    // A vfork child must change nothing, and a program that is about to exec needs no ring.
    if (hook->flags & HOOK_EXEC) {
        hold(0, call, hook);
        return DO_NOT_WRAP;
    }
    const struct connection *self = connection();
    if (!self)
        return DO_NOT_WRAP;
    if (hook->flags & HOOK_HOLD)
        hold(self->number, call, hook);
    if (hook->flags & HOOK_ENTRY)
        report(self, call, hook, 0, 0);
    call->reported = thread.reported[hook->op % MAX_OPS];
    return hook->flags & HOOK_RETURN ? hook->stack_words : DO_NOT_WRAP;
}

void on_return(const struct call *call, u64 result) {
    const struct hook *hook = &header->hooks[hook_number(call)];
    if (hook->flags & HOOK_SAMPLED)
        return on_host_return(call, result);
    const struct connection *self = connection();
    u8 *reported = &thread.reported[hook->op % MAX_OPS];
    if (!cuda_has_started && hook->flags & HOOK_CUDA && !(u32)result)
        cuda_has_started = 1;
    if (self && *reported == call->reported) {
        ++*reported;
        report(self, call, hook, RECORD_RETURN, result);
    }
}
