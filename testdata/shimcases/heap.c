// Keeps and frees host memory with each of the C library's main functions. It needs no CUDA.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { BLOCK = 64 << 10, ROUNDS = 1000, WAYS = 5 };

static void *volatile blocks[WAYS];

static inline __attribute__((always_inline)) void allocate(void) {
    void *aligned = 0;
    blocks[0] = posix_memalign(&aligned, 64, BLOCK) ? 0 : aligned;
    blocks[1] = malloc(BLOCK);
    blocks[2] = calloc(1, BLOCK);
    blocks[3] = malloc(1);
    blocks[3] = realloc(blocks[3], BLOCK);
    blocks[4] = mmap(0, BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static __attribute__((noipa)) void keep(void) {
    allocate();
}

static __attribute__((noipa)) void release(void) {
    allocate();
    munmap(blocks[4], BLOCK);
    for (int i = 0; i < 4; i++)
        free(blocks[i]);
}

int main(void) {
    for (int i = 0; i < ROUNDS; i++) {
        release();
        keep();
    }
    printf("kept: %d\n", WAYS * ROUNDS * BLOCK);
    return 0;
}
