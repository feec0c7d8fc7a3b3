// What happens at the entry and the return of a function of host memory.
#include "shim.h"

// It is set while a watched call runs. What that call allocates through other hooks is its own.
static __thread int is_inside;

enum call_flag { SAMPLED = 1, WENT_INSIDE = 2 };

static const struct host_hook *host_hook_of(const struct call *call) {
    return &header->host_hooks[hook_number(call)];
}

static u64 parameter(const struct call *call, u8 number, u64 otherwise) {
    return number < REGISTER_WORDS ? call->registers[number] : otherwise;
}

struct sending {
    const struct connection *self;
    const struct call *call;
    const struct record *record;
};

static void send_with_stack(void *argument) {
    const struct sending *sending = argument;
    const struct hook *hook = &header->hooks[sending->record->hook];
    struct memory memory = memory_around((u64)sending->call);
    // Python calls malloc at any moment, also when what its frames refer to is being freed.
    // So no page is trusted because of an earlier call.
    enum { OWN_BITS = 7 };
    struct page_set own_pages[1 << OWN_BITS] = {0};
    memory.seen = own_pages;
    memory.seen_shift = 64 - OWN_BITS;
    struct stacked_record out;
    out.record = *sending->record;
    append_stack(sending->self, &memory, caller_frame(sending->call), hook, &out, 0);
    send_record(sending->self->ring, &out.record, record_words(&out.record, hook));
}

void send_sample(const struct connection *self, const struct call *call, struct record *record) {
    record->pid = self->pid;
    record->tid = thread_id();
    if (call && run_on_spare_stack(send_with_stack, &(struct sending){self, call, record}))
        return;
    record->flags |= RECORD_TRUNCATED;
    send_record(self->ring, record, record_words(record, &header->hooks[record->hook]));
}

static struct record describe(const struct call *call, u64 result) {
    return describe_call(&(struct memory){0}, call, result);
}

// A forked child that has no ring yet has only its parent's samples, which are of no interest.
static void report_release(const struct call *call) {
    u64 mask = block_signals();
    const struct connection *self = own_ring() ? connection() : 0;
    if (self) {
        struct record record = describe(call, 0);
        send_sample(self, 0, &record);
    }
    restore_signals(mask);
}

// The largest object in Julia's pools. Larger ones come from posix_memalign.
enum { LARGEST_POOLED = 2024 };

// Returns whether the result is to be reported.
static int keep(const struct call *call, const struct record *record) {
    const struct hook *hook = &header->hooks[record->hook];
    enum host_role role = host_hook_of(call)->role;
    u64 address = record->values[0];
    if (role == HOST_MAP || role == HOST_REMAP)
        return address != (u64)-1;
    if (!address || (hook->operands[0].load && record->result))
        return 0;
    if (role == HOST_OBJECT && record->values[1] > LARGEST_POOLED)
        return 0;
    if (role == HOST_CELL || role == HOST_OBJECT ? add_object(address) : add_sample(address))
        return 1;
    STORE(header->lost_samples, 1);
    return 0;
}

static void report_result(const struct call *call, u64 result, int has_stack) {
    u64 mask = block_signals();
    const struct connection *self = has_stack || own_ring() ? connection() : 0;
    struct record record = describe(call, result);
    record.flags |= RECORD_RETURN;
    if (self && host_hook_of(call)->role == HOST_COLLECT)
        judge_objects(self, record);
    else if (self && keep(call, &record))
        send_sample(self, has_stack ? call : 0, &record);
    else if (!self && has_stack)
        stop_sampling();
    restore_signals(mask);
}

static int go_inside(struct call *call, int is_sampled) {
    call->reported = WENT_INSIDE | (is_sampled ? SAMPLED : 0);
    is_inside = 1;
    return 0; // none of these functions has arguments on the stack
}

// An exception must not pass through the shim, so the form that returns null does the work. If that
// fails, the program's own call goes on, and throws. The bits above the hook's number lead to it.
static void substitute_new(struct call *call) {
    typedef u64 operator_new(u64 size, u64 second, u64 third);
    const char *substitute = (const char *)call->prologue + ((i32)call->prologue[-1] >> 8);
    is_inside = 1;
    u64 result = ((operator_new *)substitute)(call->registers[0], call->registers[1], 0);
    is_inside = 0;
    if (!result)
        return;
    report_result(call, result, 1);
    call->registers[0] = result;
    call->prologue = (const u32 *)return_first_argument;
}

// A program may reserve far more addresses than it ever fills.
static int maps_memory(const struct call *call) {
    u64 protection = call->registers[2], flags = call->registers[3];
    return protection & PROT_WRITE && flags & MAP_ANONYMOUS &&
           !(flags & (MAP_NORESERVE | MAP_STACK | MAP_GROWSDOWN));
}

int on_host_entry(struct call *call) {
    const struct host_hook *hook = host_hook_of(call);
    u64 size = parameter(call, hook->size, 0) * parameter(call, hook->count, 1);
    call->reported = 0;
    switch ((enum host_role)hook->role) {
    case HOST_ALLOC:
        return counts_down_to_sample(size, 1) && !is_inside ? go_inside(call, 1) : DO_NOT_WRAP;
    case HOST_ALLOC_AROUND:
        // The block is given up first, since another thread can get its address at once.
        if (remove_sample(parameter(call, hook->freed, 0)))
            report_release(call);
        return is_inside ? DO_NOT_WRAP : go_inside(call, counts_down_to_sample(size, 0));
    case HOST_NEW:
        if (counts_down_to_sample(size, 1) && !is_inside)
            substitute_new(call);
        return DO_NOT_WRAP;
    case HOST_FREE:
        if (remove_sample(call->registers[0]))
            report_release(call);
        return DO_NOT_WRAP;
    case HOST_MAP:
        if (!is_inside && maps_memory(call) && counts_down_to_sample(size, 0))
            return go_inside(call, 1);
        // This kind replaces what was there.
        return !is_inside && call->registers[3] & MAP_FIXED ? go_inside(call, 0) : DO_NOT_WRAP;
    case HOST_UNMAP:
        if (!is_inside)
            report_release(call);
        return DO_NOT_WRAP;
    case HOST_REMAP:
        return is_inside ? DO_NOT_WRAP : go_inside(call, 0);
    case HOST_CELL:
        size = (u32)size;
        __attribute__((fallthrough));
    case HOST_OBJECT:
        // It may collect and run finalizers, whose allocations are their own.
        call->reported = SAMPLED;
        return counts_down_to_sample(size, 1) ? 0 : DO_NOT_WRAP;
    case HOST_COLLECT:
        notice_replaced_objects();
        return 0;
    case HOST_NONE:
        break;
    }
    return DO_NOT_WRAP;
}

void on_host_return(const struct call *call, u64 result) {
    if (call->reported & WENT_INSIDE)
        is_inside = 0;
    if (call->reported & SAMPLED || host_hook_of(call)->role != HOST_ALLOC_AROUND)
        report_result(call, result, call->reported & SAMPLED);
}
