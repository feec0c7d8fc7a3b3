// Go's runtime dumps its goroutines and exits with 2 when it cannot get a thread or memory, and
// no Go code can catch that. With cgo it asks the C library for both, so the linker sends those
// two calls here. Shared libraries, such as NVML, are not affected.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "resources.h"
#include "waiter.h"

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
void *__real_mmap(void *, size_t, int, int, int, off_t);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument) {
    int error;
    // Retry, because another thread or process may be about to end. The program may be waiting for
    // us, so give up after a second.
    for (int tries = 0; tries < 100; tries++) {
        error = __real_pthread_create(thread, attributes, function, argument);
        if (error != EAGAIN)
            break;
        usleep(10000);
    }
    // glibc gives the same error if there is no room for the thread's stack.
    if (error == EAGAIN)
        stop_profiling(memory_left() < 2 << 20 ? limit_on_memory() : limit_on_tasks());
    if (error == EINVAL)
        stop_profiling("no thread can start, as happens after `unshare --pid` without "
                       "`--fork`");
    return error;
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    void *memory = __real_mmap(address, size, protection, flags, fd, offset);
    if (memory == MAP_FAILED && errno == ENOMEM && flags & MAP_ANONYMOUS)
        stop_profiling(limit_on_memory());
    return memory;
}
