// Knowing what can be read without a fault.
#include "shim.h"

// The kernel reads the new mask before it looks at the operation, and this one is invalid.
int page_is_readable(u64 address) {
    u64 page = address & -PAGE;
    return page && SYSTEM(rt_sigprocmask, -1, page, 0, sizeof(u64)) == -EINVAL;
}

int check_page(struct memory *memory, u64 page) {
    struct page_set *set = memory->trusting ? set_of_page(memory, page) : 0;
    if (page == memory->last_page || (set && page == READ_ONCE(set->older)))
        return page != 0;
    if (!page_is_readable(page))
        return 0;
    if (set) {
        __atomic_store_n(&set->older, READ_ONCE(set->newer), __ATOMIC_RELAXED);
        __atomic_store_n(&set->newer, page, __ATOMIC_RELAXED);
    }
    memory->last_page = page;
    return 1;
}

enum { SEEN_BITS = 12 };
static struct page_set seen_pages[1 << SEEN_BITS];

// The part of the thread's own stack that is known to be readable. It stays mapped for as long as
// the thread lives, unlike the stack of a coroutine or a signal handler.
static __thread struct {
    u64 low, high;
    int at_guard;
} stack;

enum { LARGEST_STEP = 8 << 20 };

struct memory memory_around(u64 sp) {
    if (!stack.high) {
        // The main thread's stack begins at its arguments, and any other's at its control block.
        u64 top = thread_pointer() == main_thread ? (u64)initial_argv : thread_pointer();
        stack.low = top & -PAGE;
        stack.high = stack.low + PAGE;
    }
    while (sp < stack.low && stack.low - sp <= LARGEST_STEP && !stack.at_guard) {
        if (page_is_readable(stack.low - PAGE))
            stack.low -= PAGE;
        else
            stack.at_guard = 1;
    }
    // On a thread with no guard page, what lies below may have been a coroutine's stack.
    u64 low = sp > stack.low && sp < stack.high ? sp : stack.low;
    return (struct memory){
        .low = low, .high = stack.high, .seen = seen_pages, .seen_shift = 64 - SEEN_BITS};
}
