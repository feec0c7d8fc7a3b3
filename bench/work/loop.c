// Allocates and frees in a loop, and prints the time that a pair took and the process's CPU time.
// It is also a library, for memray, which profiles only Python.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "paths.h"

enum { SIZE = 256, MAX_THREADS = 64 };

static int on_gpu, through_runtime, depth, stacks;
static long pairs_each;
static CUcontext context;
static pthread_barrier_t barrier;

static FRAME void leaf(void) {
    if (through_runtime) {
        void *pointer;
        if (cudaMalloc(&pointer, SIZE) || cudaFree(pointer))
            abort();
    } else if (on_gpu) {
        CUdeviceptr address;
        if (cuMemAlloc_v2(&address, SIZE) || cuMemFree_v2(address))
            abort();
    } else {
        void *volatile block = malloc(SIZE);
        free(block);
    }
}

static FRAME void repeat(long pairs) {
    // The thread's start, work, this function and leaf are the other frames.
    for (long i = 0; i < pairs; i++)
        descend(depth - 5, i % stacks);
}

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

// The first round meets every stack once.
static void *work(void *unused) {
    if (on_gpu && cuCtxSetCurrent(context))
        abort();
    for (volatile int round = 0; round < 2; round++) {
        repeat(round ? pairs_each : stacks);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

// Arguments: runtime, driver or malloc; the depth; and the number of stacks, of threads, and of
// pairs for each thread.
int main(int argc, char **argv) {
    if (argc != 6)
        return 2;
    through_runtime = strcmp(argv[1], "runtime") == 0;
    on_gpu = through_runtime || strcmp(argv[1], "driver") == 0;
    depth = atoi(argv[2]), stacks = atoi(argv[3]), pairs_each = atol(argv[5]);
    int count = atoi(argv[4]);
    if (count > MAX_THREADS || (on_gpu && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0))))
        return 1;
    pthread_t threads[MAX_THREADS];
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    pthread_barrier_wait(&barrier);
    double began = seconds(CLOCK_MONOTONIC);
    pthread_barrier_wait(&barrier);
    double took = seconds(CLOCK_MONOTONIC) - began;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("result %g %g\n", took / (pairs_each * count), seconds(CLOCK_PROCESS_CPUTIME_ID));
    fflush(stdout);
    return 0;
}
