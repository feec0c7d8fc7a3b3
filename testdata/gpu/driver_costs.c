// Prints what the driver charges on the first visible GPU: its reserve, a context, the rounding of
// allocations, and the time of an NVML reading. It runs without vramprof.
#include "card.h"

#include <time.h>

enum { READINGS = 21, MANY_BLOCKS = 1000 };

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void describe_card(void) {
    char name[96], driver[96];
    int cuda;
    unsigned count;
    CHECK(nvmlDeviceGetName(card, name, sizeof name));
    CHECK(nvmlSystemGetDriverVersion(driver, sizeof driver));
    CHECK(cuDriverGetVersion(&cuda));
    CHECK(nvmlDeviceGetCount_v2(&count));
    printf("card: %s, 1 of %u; driver %s for CUDA %d.%d\n", name, count, driver, cuda / 1000,
           cuda % 1000 / 10);
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlReturn_t error = nvmlDeviceGetMemoryInfo_v2(card, &memory);
    if (error)
        printf("reserve: not known, because NVML returned error %d\n", error);
    else
        printf("reserve: %.2f MiB of %.2f MiB; %.2f MiB were in use at the start\n",
               in_mib(memory.reserved), in_mib(memory.total), in_mib(memory.used));
}

static void measure_context(CUdevice device) {
    CUcontext context;
    long before = free_on_card();
    double start = seconds();
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    double elapsed = seconds() - start;
    CHECK(cuCtxSetCurrent(context));
    long after = free_on_card();
    printf("context: takes %.2f MiB of free memory and %.0f ms\n", in_mib(before - after),
           elapsed * 1e3);

    unsigned count;
    long figure = own_figure(&count);
    if (figure == NOT_LISTED)
        printf("own PID: NVML has no figure for it; its list has %u entries\n", count);
    else
        printf("own PID: NVML lists it with %.2f MiB\n", in_mib(figure));

    size_t available, total;
    CHECK(cuMemGetInfo_v2(&available, &total));
    printf("cuMemGetInfo: total %.2f MiB; free is NVML's %+ld bytes\n", in_mib(total),
           (long)available - after);
}

// The blocks stay allocated, so a later one can show that it shares a page with an earlier one.
static void measure_rounding(void) {
    const size_t sizes[] = {1, 1, MIB + 1, 2 * MIB, 2 * MIB + 1, 33 * MIB + 1};
    CUdeviceptr block;
    printf("rounding (bytes asked -> KiB taken):");
    for (size_t i = 0; i < COUNT(sizes); i++) {
        long before = free_on_card();
        CHECK(cuMemAlloc_v2(&block, sizes[i]));
        printf("%s %zu -> %ld", i ? "," : "", sizes[i], (before - free_on_card()) / 1024);
    }
    printf("\n");

    long before = free_on_card();
    CUresult error = cuMemAllocAsync(&block, 1, NULL);
    CHECK(cuCtxSynchronize());
    if (error)
        printf("async pool: error %d\n", error);
    else
        printf("async pool: its first byte takes %.2f MiB\n", in_mib(before - free_on_card()));
}

static void read_memory(void) {
    free_on_card();
}

static void read_processes(void) {
    unsigned count;
    own_figure(&count);
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_reading(const char *name, void (*reading)(void)) {
    double times[READINGS];
    for (int i = 0; i < READINGS; i++) {
        double start = seconds();
        reading();
        times[i] = (seconds() - start) * 1e6;
    }
    qsort(times, READINGS, sizeof *times, compare_times);
    printf(" %s %.0f us (slowest %.0f)", name, times[READINGS / 2], times[READINGS - 1]);
}

// The driver walks a process's allocations for its figure, so their number may matter.
static void measure_readings(int more_blocks) {
    CUdeviceptr block;
    int blocks = 0;
    while (blocks < more_blocks && cuMemAlloc_v2(&block, 2 * MIB) == CUDA_SUCCESS)
        blocks++;
    printf("NVML reading with %d more blocks:", blocks);
    time_reading("memory", read_memory);
    time_reading("and process list", read_processes);
    printf("\n");
}

int main(void) {
    // What was measured must survive a crash.
    setvbuf(stdout, NULL, _IONBF, 0);
    CUdevice device;
    CHECK(nvmlInit_v2());
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    find_card(device);
    describe_card();
    measure_context(device);
    measure_rounding();
    measure_readings(0);
    measure_readings(MANY_BLOCKS);
    return 0;
}
