// The memory that sampling needs. A program whose host memory is not sampled never maps it.
#include "shim.h"

void *map_once(void **place, u64 size) {
    if (!LOAD(*place)) {
        void *own = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (own && !COMPARE_AND_SWAP(*place, 0, own))
            SYSTEM(munmap, own, size);
    }
    return LOAD(*place);
}

enum { SPARE_STACKS = 64, SPARE_STACK_BYTES = 32 << 10 };

// malloc may be called with little stack left, as in a coroutine, and a walk needs several pages.
// A stack that another thread had at a fork stays taken in the child.
int run_on_spare_stack(void (*function)(void *), void *argument) {
    static void *stacks;
    static u32 is_taken[SPARE_STACKS];
    char *all = map_once(&stacks, SPARE_STACKS * SPARE_STACK_BYTES);
    for (int i = 0; all && i < SPARE_STACKS; i++) {
        if (COMPARE_AND_SWAP(is_taken[i], 0, 1)) {
            call_on_stack(argument, function, all + (i + 1) * SPARE_STACK_BYTES);
            STORE(is_taken[i], 0);
            return 1;
        }
    }
    return 0;
}
