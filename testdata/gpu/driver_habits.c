// Prints the habits of the driver that the simulator copies: what takes memory outside allocations,
// how pools grow, what a forked child gets, and what happens at exit. It runs without vramprof.
#include "card.h"

#include <dirent.h>
#include <dlfcn.h>

enum { MANY = 64 };

static const char kernel_source[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                                    ".visible .entry nothing() { ret; }\n";

// Returns the MiB of free memory that have gone since the last call.
static double taken(void) {
    static long before;
    CHECK(cuCtxSynchronize());
    long now = free_on_card(), change = before - now;
    before = now;
    return in_mib(change);
}

static void measure_code(void) {
    // The plain simulator has no such function, and launches whatever it is given.
    CUresult (*get_function)(CUfunction *, CUmodule, const char *) =
        dlsym(RTLD_DEFAULT, "cuModuleGetFunction");
    CUmodule module;
    CUfunction kernel = NULL;
    taken();
    for (int i = 0; i < MANY; i++) {
        CHECK(cuModuleLoadData(&module, kernel_source));
        if (get_function)
            CHECK(get_function(&kernel, module, "nothing"));
    }
    printf("%d small modules take %.2f MiB", MANY, taken());
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    printf("; the first launch %.2f MiB", taken());
    CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2 * KIB));
    printf("; a stack limit of 2 KiB %.2f MiB\n", taken());

    CUstream stream;
    CHECK(cuStreamCreate(&stream, 0));
    for (int i = 0; i < MANY; i++) {
        CUgraph graph;
        CUgraphExec executable;
        CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
        CHECK(cuStreamEndCapture(stream, &graph));
        CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
        CHECK(cuGraphLaunch(executable, stream));
    }
    printf("%d graphs of one kernel take %.2f MiB\n", MANY, taken());
}

static void measure_pool(void) {
    const size_t sizes[] = {1, 20 * MIB, 20 * MIB, 100 * MIB};
    CUdeviceptr blocks[COUNT(sizes)];
    printf("async pool (bytes asked -> MiB taken):");
    for (size_t i = 0; i < COUNT(sizes); i++) {
        CHECK(cuMemAllocAsync(&blocks[i], sizes[i], NULL));
        printf(" %zu -> %.0f,", sizes[i], taken());
    }
    for (size_t i = 0; i < COUNT(sizes); i++)
        CHECK(cuMemFreeAsync(blocks[i], NULL));
    printf(" all freed -> %.0f\n", taken());
}

static void measure_other_memory(void) {
    CUdeviceptr first, second;
    void *pinned;
    CHECK(cuMemAllocManaged(&first, 8 * MIB, CU_MEM_ATTACH_GLOBAL));
    printf("8 MiB of untouched managed memory take %.2f MiB", taken());
    CHECK(cuMemHostAlloc(&pinned, 64 * MIB, 0));
    printf("; 64 MiB of pinned memory %.2f MiB\n", taken());

    CHECK(cuMemAlloc_v2(&first, 8 * MIB));
    CHECK(cuMemFree_v2(first));
    CHECK(cuMemAlloc_v2(&second, 8 * MIB));
    printf("a freed address is %s\n", first == second ? "used again at once" : "not used again");

    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp fabric = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .requestedHandleTypes = CU_MEM_HANDLE_TYPE_FABRIC,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    printf("a fabric handle gives result %d\n", cuMemCreate(&handle, 2 * MIB, &fabric, 0));
}

static int count_device_files(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = {0};
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "/dev/nvidia");
    }
    closedir(folder);
    return count;
}

static void try_forked_child(void) {
    pid_t child = fork();
    if (child == 0) {
        printf("a forked child has %d device files open", count_device_files());
        printf("; cuInit gives it result %d", cuInit(0));
        printf(", and cuMemAlloc %d\n", cuMemAlloc_v2(&(CUdeviceptr){0}, MIB));
        _exit(0);
    }
    await_child(child);
}

// It is registered before cuInit, so it runs after any exit handler of the driver.
static void at_exit(void) {
    unsigned count;
    long figure = own_figure(&count);
    printf("at exit NVML has %.2f MiB for the process", figure == NOT_LISTED ? 0 : in_mib(figure));
    printf(", and releasing the context gives result %d\n", cuDevicePrimaryCtxRelease_v2(0));
}

int main(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    CUcontext context;
    CHECK(nvmlInit_v2());
    atexit(at_exit);
    CHECK(cuInit(0));
    find_card(0);
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    measure_code();
    measure_pool();
    measure_other_memory();
    try_forked_child();
    unsigned count;
    printf("before exit NVML has %.2f MiB for the process\n", in_mib(own_figure(&count)));
    return 0;
}
