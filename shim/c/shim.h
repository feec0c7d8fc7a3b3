// What the shim's files offer each other.
#pragma once

#include "channel.h"
#include "system.h"

#pragma GCC visibility push(hidden)
#define EXPORT __attribute__((visibility("default")))

#define LOAD(x) __atomic_load_n(&(x), __ATOMIC_SEQ_CST)
#define STORE(x, value) __atomic_store_n(&(x), value, __ATOMIC_SEQ_CST)
#define ADD(x, value) __atomic_fetch_add(&(x), value, __ATOMIC_SEQ_CST)
#define COMPARE_AND_SWAP(x, expected, value) __sync_bool_compare_and_swap(&(x), expected, value)

// audit.c
extern char **initial_argv, **initial_envp;
extern u64 main_thread;
extern u64 loader_code; // some address in it

// text.c
void *memcpy(void *to, const void *from, unsigned long size);
void *memset(void *to, int byte, unsigned long size);
int memcmp(const void *a, const void *b, unsigned long size);
u64 text_length(const char *text);
const char *after_prefix(const char *text, const char *prefix); // null if it has another
const char *find_variable(const char *name_and_equals);

// connect.c
struct connection {
    u32 state;
    u32 number; // of the ring
    u32 pid;    // as vramprof sees it
    u32 own_pid;
    struct ring *ring;
};

extern struct header *header; // null if vramprof has never been reached
extern const struct cache *rules;
extern int cuda_has_started;

void *map(u64 size, int protection, int flags, int fd, u64 offset); // null if it fails
void remember_channel(void);
const struct connection *connection(void); // null if this process is not observed
u32 own_ring(void); // 0 in a vfork child, and in a process that has yet to connect

struct request;
void ask_without_ring(struct request *request);

// Stays the same in a forked child, and is used again with a dead thread's stack.
INLINE u32 thread_id(void) {
    return thread_pointer() / PAGE;
}

INLINE int vramprof_is_gone(void) {
    return LOAD(header->owner) & OWNER_DIED;
}

// requests.c
struct request {
    enum request_kind kind;
    u32 ring;
    int channel; // with no ring, a descriptor of the shared file, or negative
    u64 arguments[5];
};

int ask(struct request *request); // the answer replaces the arguments
int lock_byte(int channel, int command, i16 type, u64 offset);

// wait.c
struct wait {
    u32 heartbeat, silent_sleeps, sleeps;
};

u64 block_signals(void);
void restore_signals(u64 mask);
void increment_and_wake(u32 *counter);
long futex_wait(u32 *word, u32 while_equal);
void wait_for_vramprof(struct wait *wait, u32 *word, u32 while_equal);

// commands.c
long run_command(enum command command, const u64 *arguments, u8 *data);

// memory.c
struct memory {
    u64 low, high; // known to be readable
    u64 last_page; // the last other page found readable
    int trusting;  // see trust_memory
    // Pages that have been readable. Asking the kernel about each page that Python's frames refer
    // to would cost more than the allocation. There are 2 ** (64 - seen_shift) sets.
    struct page_set *seen;
    int seen_shift;
};

// With one page in a set, two that are used in turn would each cost a system call every time.
struct page_set {
    u64 newer, older;
};

int page_is_readable(u64 address);
struct memory memory_around(u64 sp);
int check_page(struct memory *memory, u64 page);

INLINE struct page_set *set_of_page(const struct memory *memory, u64 page) {
    return &memory->seen[page * GOLDEN_RATIO >> memory->seen_shift];
}

INLINE int readable_page(struct memory *memory, u64 address) {
    u64 page = address & -PAGE;
    if (memory->trusting && page == READ_ONCE(set_of_page(memory, page)->newer))
        return page != 0;
    return (address >= memory->low && address < memory->high) || check_page(memory, page);
}

// The size is at most a page.
INLINE int readable(struct memory *memory, u64 address, u64 size) {
    return readable_page(memory, address) &&
           (address % PAGE + size <= PAGE || readable_page(memory, address + size - 1));
}

INLINE int read_memory(struct memory *memory, u64 *value, u64 address, u32 size) {
    u64 loaded = 0;
    int ok = readable(memory, address, size);
    if (ok && size == sizeof(u32))
        __builtin_memcpy(&loaded, (const void *)address, sizeof(u32));
    else if (ok)
        __builtin_memcpy(&loaded, (const void *)address, sizeof(u64));
    *value = loaded;
    return ok;
}

// python.c
struct python_anchors;
u32 walk_python(const struct connection *self, struct memory *memory,
                struct python_anchors *anchors, u64 *frames, struct labels *labels);

// ring.c
// Returns the position after the record, or 0 if it was lost.
u64 send_record(struct ring *ring, struct record *record, u64 words);

// shape.c
void note_tensor(u64 caller, const struct hook *hook, const u64 *operands);
void find_shape(struct memory *memory, const u64 *frames, u64 count, struct labels *labels);

// walk.c
struct stacked_record {
    struct record record;
    u64 frames[MAX_FRAMES + LABEL_WORDS];
};

// Without labels, none are looked for.
void append_stack(const struct connection *self, struct memory *memory, struct frame frame,
                  const struct hook *hook, struct stacked_record *out, struct labels *labels);

// calls.c
enum { DO_NOT_WRAP = -1 };

INLINE u8 hook_number(const struct call *call) {
    return call->prologue[-1];
}

struct record describe_call(struct memory *memory, const struct call *call, u64 result);

// host.c. These are like on_entry and on_return.
int on_host_entry(struct call *call);
void on_host_return(const struct call *call, u64 result);
// Signals must be blocked. A record with no call gets no stack.
void send_sample(const struct connection *self, const struct call *call, struct record *record);

// samples.c
extern __thread u64 bytes_to_sample;
extern struct sample_filter sample_filter;
int counts_down_to_sample(u64 size, int has_counted);
void stop_sampling(void);
int add_sample(u64 address);    // 0 if there is no room
int remove_sample(u64 address); // whether it was one

// julia.c
int add_object(u64 address); // 0 if there is no room
void notice_replaced_objects(void);
void judge_objects(const struct connection *self, struct record record);

// room.c
void *map_once(void **place, u64 size);                           // null if it fails
int run_on_spare_stack(void (*function)(void *), void *argument); // 0 if none is free

// restart.c. These return only if they fail.
void restart(const char *removed_variable, char *added_variable); // nothing is added if it is null
void restart_unobserved(void);

// static_tls.c and tls_tables.c. These take each file that the program starts with.
struct link_map;
void account_for_static_tls(const struct link_map *file);
void make_room_in_tls_tables(const struct link_map *file);

// The assembly file of the architecture
extern const char hook_entry[], hook_returned[], return_first_argument[];
void call_on_stack(void *argument, void (*function)(void *), void *top);

#pragma GCC visibility pop
