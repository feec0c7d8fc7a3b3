// System calls, thread-local storage and the calling convention on x86-64.
#pragma once

#include "capture.h"

enum {
    SYS_close = 3,
    SYS_mmap = 9,
    SYS_mprotect = 10,
    SYS_munmap = 11,
    SYS_rt_sigprocmask = 14,
    SYS_pread64 = 17,
    SYS_madvise = 28,
    SYS_getpid = 39,
    SYS_socket = 41,
    SYS_connect = 42,
    SYS_recvmsg = 47,
    SYS_setsockopt = 54,
    SYS_execve = 59,
    SYS_fcntl = 72,
    SYS_getcwd = 79,
    SYS_readlink = 89,
    SYS_futex = 202,
    SYS_openat = 257,
};

INLINE long system_call(long number, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {
    register u64 r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define READ_LINK(path, buffer, size) SYSTEM(readlink, path, buffer, size)

// The CPU notices by itself when code has been written.
#define FLUSH_CODE(address, size)

// How far a stub may be from its library: half of a jump's 2 GiB. See stubReach in Go.
enum { STUB_REACH = 1 << 30 };

// Static thread-local storage is aligned as a thread's control block is. No setting changes that.
enum { STATIC_TLS_ALIGNMENT = 64 };

// The relocations that can put a variable there: R_X86_64_TPOFF64 and R_X86_64_TLSDESC.
enum { R_TLS_OFFSET = 18, R_TLS_DESCRIPTOR = 36 };

INLINE void prefetch_for_writing(const void *address) {
    __asm__("prefetchw (%0)" : : "r"(address));
}

INLINE u64 thread_pointer(void) {
    u64 pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

#define PTHREAD_SELF() thread_pointer()

// A call as entry_amd64.S lays it out on the stack, from the lowest address up.
struct call {
    u64 reported; // the thread's count for this op at the entry; host.c keeps flags here
    u64 registers[REGISTER_WORDS];
    u64 ax, r10, bx;
    const u32 *prologue; // the function's relocated start, with the hook's number just before it
    u64 bp, return_address;
    u64 stack_arguments[];
};

INLINE struct frame caller_frame(const struct call *call) {
    return (struct frame){.pc = call->return_address - 1,
                          .sp = (u64)call->stack_arguments,
                          .bp = call->bp,
                          .bx = call->bx};
}
