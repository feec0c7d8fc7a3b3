// Allocates again and again through stacks that are easy to mistake for each other. All end at one
// address, and each has the return addresses of earlier ones in memory that it does not use.
#include "scenario.h"

#include <alloca.h>
#include <cuda_runtime_api.h>
#include <stdint.h>

enum { PATHS = 27, ROUNDS = 40, DEPTH_BYTES = 8 << 10 };

static uintptr_t bottom;
static size_t size;

static FRAME void follow(int path);

static FRAME void allocate(void) {
    void *pointer;
    CHECK(cudaMalloc(&pointer, size));
    took(0, "linear", size);
}

static FRAME void fill_up(int path) {
    volatile char *space = alloca((uintptr_t)__builtin_frame_address(0) - bottom);
    space[0] = path;
    allocate();
}

static FRAME void small(int path) {
    follow(path);
}

static FRAME void large(int path) {
    volatile char space[200];
    space[0] = 0;
    follow(path + space[0]);
}

// The digits of the path in base 3 choose the frames, up to the first 0.
static FRAME void follow(int path) {
    static void (*const volatile frames[])(int) = {fill_up, small, large};
    frames[path % 3](path / 3);
}

// Each path allocates 1 KiB more than the one before. The pauses let vramprof learn the stacks.
SCENARIO(rounds) {
    bottom = (uintptr_t)__builtin_frame_address(0) - DEPTH_BYTES;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PATHS; i++) {
            // Each path also follows itself, and the first.
            for (volatile int turn = 0; turn < 4; turn++) {
                int path = turn < 2 ? 0 : i;
                size = (path + 1) * KIB;
                follow(path);
            }
        }
        usleep(5000);
    }
}

int main(int argc __attribute__((unused)), char **argv) {
    static const struct scenario table[] = {ROW(rounds)};
    return run_scenario(table, COUNT(table), argv);
}
