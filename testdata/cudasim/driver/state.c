// The driver's lock, its initialisation and shutdown, and what fork does to them.
#include "common/usage.h"
#include "driver/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { FRESH, READY, NO_DEVICE, FORKED } state;

bool driver_lock(void) {
    pthread_mutex_lock(&lock);
    // Closing a descriptor is no CUDA call, so this is the first chance to notice it.
    if (state == READY)
        physical_collect();
    return true;
}

void driver_unlock(bool *locked) {
    (void)locked;
    struct callback due = take_due_callback();
    pthread_mutex_unlock(&lock);
    if (due.function)
        due.function(due.argument);
}

bool driver_is_ready(void) {
    return state == READY;
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void) {
    pthread_mutex_unlock(&lock);
}

// The child owns none of its parent's memory, and CUDA cannot be started again in it.
static void after_fork_in_child(void) {
    if (state == READY) {
        state = FORKED;
        ledger_clear();
    }
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

// Exit handlers and destructors that were registered before cuInit run after this one, and find the
// driver gone.
static void shut_down(void) {
    LOCK();
    cudasimShutDown();
    if (state == READY && habits()->shutdown_frees)
        contexts_end();
}

CUresult driver_init(unsigned flags) {
    LOCK();
    VALIDATE(flags == 0);
    if (state == FRESH) {
        state = devices_enumerate() > 0 ? READY : NO_DEVICE;
        if (state == READY) {
            usage_start();
            // This stands for the device files that the real driver keeps open.
            memfd_create("/dev/nvidiactl", MFD_CLOEXEC);
        }
        if (state == READY && habits()->shuts_down_at_exit)
            atexit(shut_down);
    }
    REQUIRE(state != NO_DEVICE, CUDA_ERROR_NO_DEVICE);
    REQUIRE(state != FORKED, CUDA_ERROR_NOT_INITIALIZED);
    return CUDA_SUCCESS;
}

CUresult driver_get_version(int *version) {
    VALIDATE(version);
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}
