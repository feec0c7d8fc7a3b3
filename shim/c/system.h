// Linux without a C library: the shim must not touch errno or take the program's locks.
#pragma once

#include "wire.h"
#include ARCH_FILE(system)

enum { EINTR = 4, ENOMEM = 12, EINVAL = 22, ENFILE = 23, EMFILE = 24, ETIMEDOUT = 110 };
enum { PROT_READ = 1, PROT_WRITE = 2, PROT_EXEC = 4 };
enum { MAP_SHARED = 1, MAP_PRIVATE = 2, MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20 };
enum { MAP_GROWSDOWN = 0x100, MAP_NORESERVE = 0x4000, MAP_STACK = 0x20000 };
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

// Returns the result or a negative errno.
#define SYSTEM(name, ...) SYSTEM_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(number, a, b, c, d, e, f, ...)                                               \
    system_call(number, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f))
