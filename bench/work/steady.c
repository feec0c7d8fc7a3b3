// Allocates and frees every 100 microseconds until its input ends, and prints its longest pause.
#include <cuda_runtime_api.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void allocate_and_free(void) {
    void *pointer;
    if (cudaMalloc(&pointer, 256) || cudaFree(pointer))
        abort();
}

int main(void) {
    double longest = 0;
    allocate_and_free();
    dprintf(STDOUT_FILENO, "ready\n");
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
        double began = seconds();
        allocate_and_free();
        usleep(100);
        double took = seconds() - began;
        longest = took > longest ? took : longest;
    }
    printf("result %f 0\n", longest);
}
