// What the files of the simulator's self-test share.
#ifndef CUDASIM_SELFTEST_H
#define CUDASIM_SELFTEST_H

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cudasim.h>
#include <execinfo.h>
#include <nvml.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define CONTEXT_COST (256 * MIB)

#define EQUAL(got, want) expect_equal((uint64_t)(got), (uint64_t)(want), #got, __FILE__, __LINE__)
#define OK(call) EQUAL(call, 0)
#define TRUE(condition) EQUAL(!!(condition), 1)

struct test {
    const char *name;
    void (*run)(void);
};

#define TEST(name) {#name, test_##name}

// Each list ends with a test that has no name.
extern const struct test memory_tests[], pools_tests[], graphs_tests[], contexts_tests[],
    processes_tests[];

extern const struct cudaChannelFormatDesc one_float;

void expect_equal(uint64_t got, uint64_t want, const char *text, const char *file, int line);

// The bytes that are allocated on a device, or in CUDASIM_PINNED.
uint64_t live_of(int place, enum cudasim_kind kind);
uint64_t live(int place);
// The memory that the process uses on a device, minus the cost of its context.
uint64_t beyond_context(int device);

pid_t start_child(void (*body)(void));
bool succeeds(pid_t child);

CUmemoryPool create_pool(CUmemAllocationType type, CUmemLocationType location, int id);
CUmemGenericAllocationHandle create_page(CUmemLocationType location);

#endif
