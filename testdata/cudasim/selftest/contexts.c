// Tests of contexts, their costs, shutdown, the lookup of functions and the choice of devices.
#include "selftest.h"

static void launch(void) {
    OK(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void test_overheads(void) {
    CUmodule modules[4];
    CUgraph graph;
    CUgraphExec executable;
    OK(cudaFree(NULL));
    for (int i = 0; i < 4; i++)
        OK(cuModuleLoadData(&modules[i], ""));
    EQUAL(beyond_context(0), 4 * MIB);
    OK(cuModuleUnload(modules[0]));
    OK(cuModuleUnload(modules[1]));
    EQUAL(cuModuleUnload(modules[1]), CUDA_ERROR_INVALID_HANDLE);
    OK(cuGraphCreate(&graph, 0));
    EQUAL(beyond_context(0), 2 * MIB);
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    EQUAL(beyond_context(0), 4 * MIB);
    OK(cuGraphExecDestroy(executable));

    launch();
    launch();
    EQUAL(beyond_context(0), 34 * MIB);
    EQUAL(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, MIB / 2), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 512));
    launch();
    EQUAL(beyond_context(0), 18 * MIB);
    EQUAL(live(0), 0);
    OK(cudaDeviceReset());
    EQUAL(cudasim_footprint(0), 0);
}

static void test_reset(void) {
    void *pointer;
    cudaArray_t array;
    cublasHandle_t blas;
    OK(cublasCreate_v2(&blas));
    EQUAL(live(0), 8 * MIB);
    OK(cudaMallocManaged(&pointer, MIB, cudaMemAttachGlobal));
    OK(cudaMallocHost(&pointer, MIB));
    OK(cudaMallocArray(&array, &one_float, 8, 8, 0));
    OK(cudaMallocAsync(&pointer, 4 * MIB, NULL));
    create_page(CU_MEM_LOCATION_TYPE_DEVICE);
    OK(cudaDeviceReset());
    EQUAL(live(0), 6 * MIB);
    EQUAL(cudasim_footprint(0), 6 * MIB);
    EQUAL(live(CUDASIM_PINNED), 0);

    OK(cublasCreate_v2(&blas));
    OK(cudaFree(pointer));
    OK(cublasDestroy_v2(blas));
    EQUAL(live(0), 2 * MIB);
}

static void test_contexts(void) {
    CUcontext primary, created, attached;
    CUdeviceptr address;
    CUdevice device;
    OK(cuInit(0));
    EQUAL(cuMemAlloc_v2(&address, 1), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxPushCurrent_v2(primary));
    OK(cuMemAlloc_v2(&address, 1));

    OK(cuCtxCreate_v3(&created, NULL, 0, 0, 1));
    OK(cudaMalloc(&(void *){NULL}, 2));
    OK(cuCtxAttach(&attached, 0));
    OK(cuCtxDetach(attached));
    EQUAL(live(1), 2);
    OK(cuCtxDetach(created));
    EQUAL(cudasim_footprint(1), 0);
    OK(cuCtxCreate_v4(&attached, NULL, 0, 1));
    EQUAL(attached, created);
    OK(cuCtxDestroy_v2(attached));
    OK(cuCtxGetDevice(&device));
    EQUAL(device, 0);
    OK(cuPointerGetAttribute(&attached, CU_POINTER_ATTRIBUTE_CONTEXT, address));
    EQUAL(attached, primary);

    OK(cuDevicePrimaryCtxRelease(0));
    EQUAL(live(0), 1);
    OK(cuDevicePrimaryCtxRelease_v2(0));
    EQUAL(live(0), 0);
    EQUAL(cuMemAlloc_v2(&address, 1), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

static void expect_released(void) {
    EQUAL(cudasim_footprint(0), 0);
    EQUAL(cudaFree(NULL), cudaErrorCudartUnloading);
}

static void expect_driver_alive(void) {
    OK(cuDeviceGetCount(&(int){0}));
}

static void test_release_at_exit(void) {
    setenv("CUDASIM_SHUTDOWN_AT_EXIT", "0", true);
    atexit(expect_driver_alive);
    atexit(expect_released);
    OK(cudaMalloc(&(void *){NULL}, MIB));
}

static void expect_driver_gone(void) {
    EQUAL(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_DEINITIALIZED);
    EQUAL(live(0), MIB);
}

static void test_shutdown_frees(void) {
    setenv("CUDASIM_SHUTDOWN_FREES", "1", true);
    atexit(expect_released);
    OK(cudaMalloc(&(void *){NULL}, MIB));
}

static void test_shutdown_at_exit(void) {
    atexit(expect_driver_gone);
    OK(cudaMalloc(&(void *){NULL}, MIB));
    atexit(expect_driver_alive);
}

// A retain that fails shows what came before it.
static bool is_current_before_retain(void) {
    CUcontext context;
    setenv("CUDASIM_CAPACITY", "2M", true);
    EQUAL(cudaFree(NULL), cudaErrorMemoryAllocation);
    OK(cuCtxGetCurrent(&context));
    return context != NULL;
}

static void test_current_first(void) {
    TRUE(is_current_before_retain());
}

static void test_retain_first(void) {
    setenv("CUDASIM_RETAIN_FIRST", "1", true);
    TRUE(!is_current_before_retain());
}

static void *resolve(const char *name, int version, uint64_t flags) {
    void *function;
    OK(cuGetProcAddress_v2(name, &function, version, flags, NULL));
    return function;
}

static void test_resolver(void) {
    EQUAL(resolve("cuMemAlloc", 2000, 0), cuMemAlloc);
    EQUAL(resolve("cuMemAlloc", 12090, 2), cuMemAlloc_v2);
    EQUAL(resolve("cuCtxCreate", 3020, 0), cuCtxCreate_v2);
    EQUAL(resolve("cuCtxCreate", 12090, 0), cuCtxCreate_v4);
    EQUAL(resolve("cuMemAllocAsync", 12090, 0), cuMemAllocAsync);
    EQUAL(resolve("cuMemAllocAsync", 12090, 2), cuMemAllocAsync_ptsz);
    EQUAL(resolve("cuStreamBeginCapture", 12090, 2), cuStreamBeginCapture_v2_ptsz);
    EQUAL(resolve("cuMemAllocAsync", 11000, 0), NULL);
    EQUAL(resolve("cuMemAlloc_v2", 12090, 0), NULL);
}

// Three devices, of which the last is the fastest.
static const struct visibility {
    const char *list, *order;
    int count, first;
} visibilities[] =
    {
        {NULL, NULL, 3, 2},          {NULL, "PCI_BUS_ID", 3, 0}, {"1,0", NULL, 2, 0},
        {"1,0", "PCI_BUS_ID", 2, 1}, {"GPU-bb,0", NULL, 2, 1},   {"2,7,1", NULL, 1, 1},
        {"0,-1,1", NULL, 1, 2},      {"GPU-", NULL, 0, 0},       {"", NULL, 0, 0},
},
  *visibility;

static void check_visibility(void) {
    int count;
    if (visibility->list)
        setenv("CUDA_VISIBLE_DEVICES", visibility->list, true);
    if (visibility->order)
        setenv("CUDA_DEVICE_ORDER", visibility->order, true);
    EQUAL(cudaGetDeviceCount(&count), visibility->count ? cudaSuccess : cudaErrorNoDevice);
    EQUAL(count, visibility->count);
    EQUAL(cudaFree(NULL), count ? cudaSuccess : cudaErrorNoDevice);
    EQUAL(cudasim_footprint(visibility->first), count ? CONTEXT_COST : 0);
}

static void test_visible_devices(void) {
    setenv("CUDASIM_DEVICES", "3", true);
    setenv("CUDASIM_MIXED", "1", true);
    for (size_t i = 0; i < sizeof visibilities / sizeof *visibilities; i++) {
        visibility = &visibilities[i];
        TRUE(succeeds(start_child(check_visibility)));
    }
}

const struct test contexts_tests[] = {
    TEST(overheads),       TEST(reset),          TEST(contexts),
    TEST(release_at_exit), TEST(shutdown_frees), TEST(shutdown_at_exit),
    TEST(current_first),   TEST(retain_first),   TEST(resolver),
    TEST(visible_devices), {NULL, NULL},
};
