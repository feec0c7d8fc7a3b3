// Runs in which the whole card must add up. Each prints the driver's own figures.
#include "driver.h"

#include <pthread.h>
#include <time.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2 };

static size_t free_bytes(void) {
    size_t available, capacity;
    CHECK(CU(cuMemGetInfo_v2)(&available, &capacity));
    return available;
}

// Only one device is in use, but under MIG it need not be the simulator's first.
static size_t footprint(void) {
    return cudasim_footprint(0) + cudasim_footprint(1);
}

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FRAME static void ask_in_vain(size_t size) {
    CUdeviceptr address;
    EXPECT(CU(cuMemAlloc_v2)(&address, size), OUT_OF_MEMORY);
}

// Allocates as many MiB as the first argument says, and then fails to get as many as the second
// says. A third is what the driver takes unseen, only for the moment of the failure.
SCENARIO(fail) {
    use_primary(0);
    pause_at("ready");
    CUdeviceptr weights = take_linear(0, atol(arguments[0]) * MIB);
    int64_t unseen = arguments[2] ? atol(arguments[2]) * MIB : 0;
    cudasim_take_unseen(0, unseen);
    long began = milliseconds();
    ask_in_vain(atol(arguments[1]) * MIB);
    printf("waited: %ld\nfree: %zu\nfootprint: %zu\n", milliseconds() - began, free_bytes(),
           footprint());
    cudasim_take_unseen(0, -unseen);
    CHECK(CU(cuMemFree_v2)(weights));
}

// Asks for as many MiB as the argument says, and exits with CUDA's answer.
SCENARIO(take) {
    use_primary(0);
    CUdeviceptr address;
    exit(CU(cuMemAlloc_v2)(&address, atol(arguments[0]) * MIB));
}

FRAME static void print_free_memory(void) {
    use_primary(0);
    printf("free: %zu\n", free_bytes());
}

// It works on the second device, but first asks the default one for its free memory.
SCENARIO(stray) {
    print_free_memory();
    use_primary(1);
    take_linear(1, 100 * MIB);
}

SCENARIO(fail_often) {
    use_primary(0);
    for (int i = atoi(arguments[0]); i > 0; i--)
        ask_in_vain(MIB << 20);
}

static void *churn(void *context) {
    CHECK(CU(cuCtxSetCurrent)(context));
    for (CUdeviceptr scratch;;) {
        CHECK(CU(cuMemAlloc_v2)(&scratch, 64 * MIB));
        usleep(200);
        CHECK(CU(cuMemFree_v2)(scratch));
        usleep(200);
    }
    return NULL;
}

// One thread allocates all the time. After each line of input, the driver takes more unseen.
SCENARIO(busy) {
    CUcontext context = use_primary(0);
    size_t outside = footprint();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, churn, context));
    char line[16];
    for (int answers = 0;; answers++, outside += 100 * MIB) {
        dprintf(STDOUT_FILENO, "%d from %d: %zu\n", answers, getpid(), outside);
        if (!fgets(line, sizeof line, stdin))
            _exit(0);
        cudasim_take_unseen(0, 100 * MIB);
    }
}

static void linger(void) {
    usleep(300 * 1000);
}

// The driver takes memory at the last moment. The process lives on after the driver's exit handler.
SCENARIO(last_moment) {
    atexit(linger);
    use_primary(0);
    take_linear(0, 500 * MIB);
    cudasim_take_unseen(0, 100 * MIB);
    printf("footprint: %zu\n", footprint());
}

FRAME static CUresult try_options(size_t size, unsigned long long flags) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp props = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    return CU(cuMemCreate)(&handle, size, &props, flags);
}

// The argument is the size in MiB of the second try.
SCENARIO(refused) {
    use_primary(0);
    EXPECT(try_options(4 * MIB, ~0ULL), INVALID_VALUE);
    create(atol(arguments[0]) * MIB);
}

// It pauses where the runtime has made its first context current, and has yet to retain it.
SCENARIO(before_first_retain) {
    CUcontext context;
    CHECK(CU(cuInit)(0));
    __typeof__(cudasimPrimaryHandle) *handle_of =
        dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cudasimPrimaryHandle");
    CHECK(CU(cuCtxSetCurrent)(handle_of(1)));
    pause_at("current");
    CHECK(CU(cuDevicePrimaryCtxRetain)(&context, 1));
    take_linear(1, 100 * MIB);
    printf("footprint: %zu\n", footprint());
}

int main(int argc, char **argv) {
    (void)argc;
    static const struct scenario table[] = {
        ROW(fail),    ROW(fail_often),          ROW(busy), ROW(last_moment),
        ROW(refused), ROW(before_first_retain), ROW(take), ROW(stray),
    };
    return run_scenario(table, COUNT(table), argv);
}
