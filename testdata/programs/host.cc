// Programs for the sampling of host memory. Each prints what it keeps.
#include "scenario.h"

#include <cerrno>
#include <csignal>
#include <cuda_runtime_api.h>
#include <malloc.h>
#include <new>
#include <sys/mman.h>
#include <thread>
#include <ucontext.h>
#include <vector>

// The compiler may remove an allocation whose result is not used.
static void *used(void *block) {
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static void use_gpu() {
    void *scratch;
    CHECK(cudaMalloc(&scratch, MIB));
    CHECK(cudaFree(scratch));
}

enum { SMALL = 120, STEPS = 100, KEPT_PER_STEP = 2 * MIB / SMALL };

static FRAME void keep_records() {
    for (int i = 0; i < KEPT_PER_STEP; i++)
        used(memset(malloc(SMALL), 1, SMALL));
}

// The leak fills the holes that this leaves, so it is this function that makes the heap grow.
static FRAME void make_temporaries() {
    static void *all[10 * KEPT_PER_STEP];
    for (void *&block : all)
        block = used(memset(malloc(SMALL), 1, SMALL));
    for (void *block : all)
        free(block);
}

SCENARIO(leak) {
    for (int step = 0; step < STEPS; step++) {
        use_gpu();
        make_temporaries();
        keep_records();
        usleep(10000);
    }
    printf("kept: %d\n", STEPS * KEPT_PER_STEP * SMALL);
}

// Only the first page of a block becomes resident. It is too small for malloc to map it alone.
enum { BLOCK = 96 * KIB, BLOCKS = 8192 };

struct alignas(256) aligned_block {
    char bytes[BLOCK];
};

static void *mapped(size_t size) {
    return mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *from_posix_memalign() {
    void *block;
    CHECK(posix_memalign(&block, 16, BLOCK));
    return block;
}

static void *middle_of_a_mapping() {
    char *start = (char *)mapped(3 * BLOCK);
    CHECK(munmap(start, BLOCK));
    CHECK(munmap(start + 2 * BLOCK, BLOCK));
    return start + BLOCK;
}

#define WAY(name, allocate, release)                                                               \
    static FRAME void keeps_##name() {                                                             \
        for (int i = 0; i < BLOCKS; i++)                                                           \
            used(allocate);                                                                        \
    }                                                                                              \
    static FRAME void frees_##name() {                                                             \
        for (int i = 0; i < BLOCKS / 8; i++) {                                                     \
            void *p = used(allocate);                                                              \
            release;                                                                               \
        }                                                                                          \
    }

#define WAYS(WAY)                                                                                  \
    WAY(malloc, malloc(BLOCK), free(p))                                                            \
    WAY(realloc, realloc(used(malloc(BLOCK / 2)), BLOCK), free(p))                                 \
    WAY(realloc_null, realloc(used(0), BLOCK), used(realloc(p, 0)))                                \
    WAY(posix_memalign, from_posix_memalign(), free(p))                                            \
    WAY(aligned_alloc, aligned_alloc(64, BLOCK), free(p))                                          \
    WAY(new, operator new(BLOCK), operator delete(p, BLOCK))                                       \
    WAY(new_array, new char[BLOCK], delete[] (char *)p)                                            \
    WAY(new_nothrow, new (std::nothrow) char[BLOCK], delete[] (char *)p)                           \
    WAY(new_aligned, new aligned_block, delete (aligned_block *)p)                                 \
    WAY(mmap, middle_of_a_mapping(), munmap(p, BLOCK))                                             \
    WAY(mremap, mremap(mapped(BLOCK / 2), BLOCK / 2, BLOCK, MREMAP_MAYMOVE), munmap(p, BLOCK))     \
    WAY(calloc, calloc(BLOCK / 8, 8), free(p))

WAYS(WAY)

SCENARIO(ways) {
    use_gpu();
#define RUN_WAY(name, allocate, release)                                                           \
    keeps_##name();                                                                                \
    frees_##name();                                                                                \
    puts("way " #name);
    WAYS(RUN_WAY)
    printf("kept: %d\n", BLOCK * BLOCKS);
}

// Every allocation of this size is a sample.
enum { LARGE = 16 * MIB };

static void churn(int rounds) {
    for (int i = 0; i < rounds; i++) {
        char *small = (char *)used(malloc(1 + i % 4000)), *large = new char[i % 50 ? 100 : LARGE];
        *small = *large = i;
        small = (char *)realloc(small, 1 + i % 9000);
        ASSERT(*small == (char)i && *large == (char)i);
        delete[] (char *)used(large);
        free(small);
    }
}

static FRAME void keep_in_thread() {
    used(malloc(LARGE));
}

static FRAME void keep_in_child() {
    used(malloc(LARGE));
}

SCENARIO(forks) {
    enum { THREADS = 4, CHILDREN = 20 };
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++)
        threads.emplace_back([] { churn(100000), keep_in_thread(); });
    void *inherited = used(malloc(LARGE));
    for (int i = 0; i < CHILDREN; i++) {
        // Once CUDA has started, a child is not traced.
        if (i == CHILDREN / 2)
            use_gpu();
        pid_t child = fork();
        if (child == 0) {
            free(inherited);
            churn(1000);
            keep_in_child();
            _exit(0);
        }
        await_child(child);
    }
    for (std::thread &thread : threads)
        thread.join();
    printf("threads: %d\nchildren: %d\n", THREADS * LARGE, CHILDREN / 2 * LARGE);
}

static FRAME void keep_on_small_stack() {
    used(malloc(LARGE));
}

// It has less room than one walk of a stack needs.
static void run_on_small_stack(void (*function)()) {
    char *stack = (char *)mapped(8 * KIB);
    CHECK(mprotect(stack, 4 * KIB, PROT_NONE));
    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = {stack + 4 * KIB, 0, 3 * KIB};
    inside.uc_link = &outside;
    makecontext(&inside, function, 0);
    swapcontext(&outside, &inside);
}

SCENARIO(failures) {
    volatile size_t too_much = (size_t)1 << 60;
    void *block = used(malloc(LARGE));
    ASSERT(!used(malloc(too_much)) && errno == ENOMEM);
    ASSERT(!used(calloc(too_much, too_much)) && !used(realloc(block, too_much)));
    EXPECT(posix_memalign(&block, 3, LARGE), EINVAL);
    ASSERT(mapped(too_much) == MAP_FAILED && !used(new (std::nothrow) char[too_much]));
    try {
        used(new char[too_much]);
        ASSERT(false);
    } catch (const std::bad_alloc &) {
    }
    errno = EDOM;
    free(used(malloc(LARGE)));
    EXPECT(errno, EDOM);
    run_on_small_stack(keep_on_small_stack);
    printf("kept: %d\n", LARGE);
}

// It allocates in several threads until its input ends, and for a while after that.
SCENARIO(busy) {
    static volatile bool ends;
    std::vector<std::thread> threads;
    use_gpu();
    keep_in_thread();
    for (int i = 0; i < 3; i++)
        threads.emplace_back([] {
            while (!ends)
                churn(1000), usleep(1000);
        });
    pause_at("busy");
    churn(200000);
    ends = true;
    for (std::thread &thread : threads)
        thread.join();
    printf("kept: %d\n", LARGE);
}

int main(int, char **argv) {
    static const scenario table[] = {ROW(leak), ROW(ways), ROW(forks), ROW(failures), ROW(busy)};
    return run_scenario(table, COUNT(table), argv);
}
