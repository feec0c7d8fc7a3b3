// Linux on x86-64, without a C library: the shim must not touch errno or take the program's locks.
#ifndef VRAMPROF_SYSTEM_H
#define VRAMPROF_SYSTEM_H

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

enum { EINTR = 4, ENOMEM = 12, EINVAL = 22, ENFILE = 23, EMFILE = 24, ETIMEDOUT = 110 };
enum { PROT_READ = 1, PROT_WRITE = 2, PROT_EXEC = 4 };
enum { MAP_SHARED = 1, MAP_PRIVATE = 2, MAP_ANONYMOUS = 0x20 };
enum { MADV_WIPEONFORK = 18 };
enum {
    AT_FDCWD = -100,
    O_RDONLY = 0,
    O_RDWR = 2,
    O_NOCTTY = 0x100,
    O_NONBLOCK = 0x800,
    O_CLOEXEC = 0x80000
};
enum { F_SETLK = 6, F_OFD_SETLK = 37, F_RDLCK = 0, F_WRLCK = 1 };
enum { AF_UNIX = 1, SOCK_STREAM = 1, MSG_CMSG_CLOEXEC = 0x40000000 };
enum { SOL_SOCKET = 1, SO_RCVTIMEO = 20, SO_SNDTIMEO = 21 };
enum { FUTEX_WAIT = 0, FUTEX_WAKE = 1 };
enum { SIG_SETMASK = 2 };

INLINE long system_call(long number, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {
    register u64 r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

// Returns the result or a negative errno.
#define SYSTEM(name, ...) SYSTEM_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(number, a, b, c, d, e, f, ...)                                               \
    system_call(number, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f))

INLINE void prefetch_for_writing(const void *address) {
    __asm__("prefetchw (%0)" : : "r"(address));
}

INLINE u64 thread_pointer(void) {
    u64 pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

// A call as entry_amd64.S lays it out on the stack, from the lowest address up.
struct call {
    u64 reported; // the thread's count for this op at the entry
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

// The rule for the frame in which entry_amd64.S waits for a hooked function to return.
#define WRAPPER_RULE                                                                               \
    ((struct rule){.kind = RULE_CALL,                                                              \
                   .cfa_base = BASE_BP,                                                            \
                   .cfa_offset = 16,                                                               \
                   .return_base = BASE_CFA,                                                        \
                   .return_offset = -8,                                                            \
                   .bp_base = BASE_CFA,                                                            \
                   .bp_offset = -16})

#endif
