// batches BATCH [square|flat|list|leak|crash]: trains for some steps, to test `vramprof fit`.
// The peak of a small batch is in the update, and that of a large one is in the forward pass.
#include <cuda_runtime_api.h>

#include "scenario.h"

enum { STEPS = 40 };

static void *weights, *kept;

FRAME static void forward(size_t bytes) {
    void *hidden, *output;
    CHECK(cudaMalloc(&hidden, 8 * bytes));
    CHECK(cudaMalloc(&output, 2 * bytes));
    CHECK(cudaFree(output));
    CHECK(cudaFree(hidden));
}

FRAME static void forward_each(size_t batch) {
    void *samples[batch];
    for (size_t i = 0; i < batch; i++)
        CHECK(cudaMalloc(&samples[i], MIB));
    forward(batch * MIB / 8);
    for (size_t i = 0; i < batch; i++)
        CHECK(cudaFree(samples[i]));
}

FRAME static void update(void) {
    void *scratch;
    CHECK(cudaMalloc(&scratch, 400 * MIB));
    CHECK(cudaFree(scratch));
}

int main(int argc, char **argv) {
    size_t batch = strtoul(argv[1], NULL, 10);
    const char *variant = argc > 2 ? argv[2] : "";
    if (!strcmp(variant, "square"))
        batch *= batch;
    if (!strcmp(variant, "flat"))
        batch = 1;
    CHECK(cudaMalloc(&weights, 500 * MIB));
    for (int step = 0; step < STEPS; step++) {
        if (!strcmp(variant, "list"))
            forward_each(batch);
        else
            forward(batch * MIB);
        update();
        if (!strcmp(variant, "leak"))
            CHECK(cudaMalloc(&kept, 8 * MIB));
    }
    cudasim_report();
    return strcmp(variant, "crash") ? 0 : 3;
}
