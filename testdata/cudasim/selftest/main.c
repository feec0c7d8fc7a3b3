// Checks the simulator's semantics. Each test runs in a process of its own, forked before CUDA
// starts, so it can choose its settings.
#include "selftest.h"

const struct cudaChannelFormatDesc one_float = {32, 0, 0, 0, cudaChannelFormatKindFloat};

void expect_equal(uint64_t got, uint64_t want, const char *text, const char *file, int line) {
    if (got == want)
        return;
    fprintf(stderr, "%s:%d: %s is %ju, want %ju\n", file, line, text, (uintmax_t)got,
            (uintmax_t)want);
    _exit(1);
}

uint64_t live_of(int place, enum cudasim_kind kind) {
    return cudasim_count_of(place, kind).live_bytes;
}

uint64_t live(int place) {
    return live_of(place, CUDASIM_ALL_KINDS);
}

uint64_t beyond_context(int device) {
    return cudasim_footprint(device) - CONTEXT_COST;
}

pid_t start_child(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        body();
        exit(0);
    }
    return child;
}

bool succeeds(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

CUmemoryPool create_pool(CUmemAllocationType type, CUmemLocationType location, int id) {
    CUmemoryPool pool;
    CUmemPoolProps properties = {.allocType = type,
                                 .handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 .location = {location, id}};
    OK(cuMemPoolCreate(&pool, &properties));
    return pool;
}

CUmemGenericAllocationHandle create_page(CUmemLocationType location) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location = {location, 0}};
    OK(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    return handle;
}

int main(void) {
    const struct test *lists[] = {memory_tests, pools_tests, graphs_tests, contexts_tests,
                                  processes_tests};
    size_t total = 0, passed = 0;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (const struct test *test = lists[i]; test->name; test++) {
            total++;
            if (succeeds(start_child(test->run)))
                passed++;
            else
                fprintf(stderr, "FAIL %s\n", test->name);
        }
    }
    printf("cudasim: %zu of %zu tests passed\n", passed, total);
    return passed != total;
}
