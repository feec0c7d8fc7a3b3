/* Frames of the shapes that compilers make, and where some stacks begin. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define CALLER __builtin_return_address(0)

static void print_offset(const char *name, void *address) {
    Dl_info info;
    dladdr(address, &info);
    printf("%s %td\n", name, (char *)address - (char *)info.dli_fbase);
}

static void on_signal(int number) {
    (void)number;
    print_offset("signal", CALLER);
}

static void coroutine(void) {
    print_offset("context", CALLER);
}

__attribute__((noinline)) void use(void *p) {
    __asm__ volatile("" : : "r"(p) : "memory");
}

/* Both an aligned and a variable array make GCC realign through a second pointer. */
__attribute__((noinline)) int realigned(int n) {
    _Alignas(64) char aligned[64];
    char variable[n];
    use(aligned);
    use(variable);
    return aligned[0];
}

/* An early return makes the compiler remember and restore the state. */
__attribute__((noinline)) int two_exits(int n) {
    char buffer[5000];
    use(buffer);
    if (buffer[0] == n)
        return puts(buffer) + n;
    use(&n);
    return rand() * n;
}

int main(void) {
    static char stack[1 << 16];
    static ucontext_t outer, inner;

    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);

    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    return swapcontext(&outer, &inner);
}
