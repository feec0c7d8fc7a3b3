// Tests of plain, managed and pinned allocations, arrays, and the report of the totals.
#include "selftest.h"

static void on_another_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, argument));
    OK(pthread_join(thread, NULL));
}

static void test_linear(void) {
    void *first, *again, *managed;
    size_t pitch;
    struct cudaPitchedPtr box;
    OK(cudaMalloc(&first, 1000));
    EQUAL(beyond_context(0), 2 * MIB);
    OK(cudaFree(first));
    EQUAL(cudaFree(first), cudaErrorInvalidValue);
    OK(cudaMalloc(&again, 1000));
    EQUAL(again, first);
    EQUAL(cudaFree((char *)again + 8), cudaErrorInvalidValue);

    char text[6];
    OK(cudaMemcpy(again, "hello", 6, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(text, again, 6, cudaMemcpyDeviceToHost));
    OK(strcmp(text, "hello"));
    EQUAL(cudaMemset(again, 0, 1001), cudaErrorInvalidValue);

    OK(cudaMallocPitch(&first, &pitch, 600, 10));
    EQUAL(pitch, 1024);
    OK(cudaMalloc3D(&box, (struct cudaExtent){100, 3, 5}));
    EQUAL(box.ysize, 3);
    EQUAL(live_of(0, CUDASIM_LINEAR), 1000 + 1024 * 10 + 512 * 15);

    OK(cudaMallocManaged(&managed, 16384 * MIB, cudaMemAttachGlobal));
    EQUAL(live_of(0, CUDASIM_MANAGED), 16384 * MIB);
    EQUAL(beyond_context(0), 2 * MIB);
    EQUAL(cudasim_count_of(0, CUDASIM_ALL_KINDS).allocated_objects, 5);
    EQUAL(cudasim_count_of(0, CUDASIM_ALL_KINDS).live_objects, 4);
}

static void test_edge_cases(void) {
    void *const untouched = &(int){0}, *pointer = untouched;
    CUdeviceptr address = 1;
    EQUAL(cuMemAlloc_v2(&address, 1), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(address, 0);
    OK(cudaFree(NULL));
    EQUAL(cudasim_footprint(0), CONTEXT_COST);

    EQUAL(cuMemAlloc_v2(&address, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cudaMallocManaged(&pointer, 0, cudaMemAttachGlobal), cudaErrorInvalidValue);
    OK(cudaMallocHost(&pointer, 0));
    EQUAL(cudaMalloc(&pointer, 8192 * MIB), cudaErrorMemoryAllocation);
    EQUAL(cudaMalloc(&pointer, SIZE_MAX), cudaErrorMemoryAllocation);
    EQUAL(cudaMallocAsync(&pointer, SIZE_MAX, NULL), cudaErrorMemoryAllocation);
    EQUAL(pointer, untouched);
    EQUAL(cudaGetLastError(), cudaErrorMemoryAllocation);
    OK(cudaGetLastError());
    OK(cudaMalloc(&pointer, 0));
    EQUAL(pointer, NULL);
    EQUAL(cuMemAlloc(&(unsigned){0}, 1), CUDA_ERROR_INVALID_CONTEXT);

    OK(cudaMallocAsync(&pointer, MIB, NULL));
    OK(cudaFree(pointer));
    OK(cudaMalloc(&pointer, MIB));
    OK(cudaFreeAsync_ptsz(pointer, NULL));
    EQUAL(live(0), 0);
}

static void *take_address(void *result) {
    OK(cudaMalloc(result, MIB));
    return NULL;
}

static void race_the_free(void *result) {
    // The unwinder must get through both layers' assembly, and on to the C library's start-up code.
    void *frames[32];
    Dl_info outer;
    int depth = backtrace(frames, 32);
    TRUE(depth > 6 && dladdr(frames[depth - 2], &outer));
    OK(strcmp(outer.dli_sname, "__libc_start_main"));
    on_another_thread(take_address, result);
}

static void test_seams(void) {
    void *pointer, *taken = NULL;
    OK(cudaMalloc(&pointer, MIB));
    TRUE(cudasim_fail_next_free(cudaErrorIllegalAddress));
    TRUE(cudasim_during_next_free(race_the_free, &taken));
    EQUAL(cudaFree(pointer), cudaErrorIllegalAddress);
    EQUAL(live(0), MIB);
    EQUAL(taken, NULL);
    OK(cudaFree(pointer));
    EQUAL(taken, pointer);

    CUdeviceptr address;
    TRUE(cudasim_shut_down());
    EQUAL(cuMemAlloc_v2(&address, 1), CUDA_ERROR_DEINITIALIZED);
    EQUAL(cuMemFree_v2((CUdeviceptr)taken), CUDA_ERROR_DEINITIALIZED);
    EQUAL(cuMemAllocManaged(&address, 1, CU_MEM_ATTACH_GLOBAL), CUDA_ERROR_DEINITIALIZED);
    EQUAL(cudaFree(taken), cudaErrorCudartUnloading);
}

static void test_pinned(void) {
    static char buffer[8192];
    void *pinned;
    OK(cudaHostAlloc(&pinned, MIB, cudaHostAllocPortable));
    memset(pinned, 1, MIB);
    OK(cudaHostRegister(buffer, 4096, 0));
    EQUAL(cudaHostRegister(buffer + 100, 4096, 0), cudaErrorHostMemoryAlreadyRegistered);
    EQUAL(live(CUDASIM_PINNED), MIB + 4096);
    EQUAL(beyond_context(0), 0);
    EQUAL(cudaFree(pinned), cudaErrorInvalidValue);
    EQUAL(cudaFreeHost(buffer), cudaErrorInvalidValue);
    OK(cudaFreeHost(pinned));
    OK(cudaHostUnregister(buffer));
    EQUAL(cudaHostUnregister(buffer), cudaErrorHostMemoryNotRegistered);
    EQUAL(live(CUDASIM_PINNED), 0);
}

static uint64_t mipmap_elements(struct cudaExtent extent, unsigned levels, unsigned flags) {
    cudaMipmappedArray_t mipmap;
    OK(cudaMallocMipmappedArray(&mipmap, &one_float, extent, levels, flags));
    uint64_t bytes = live_of(0, CUDASIM_ARRAY);
    OK(cudaFreeMipmappedArray(mipmap));
    return bytes / sizeof(float);
}

static void test_arrays(void) {
    EQUAL(mipmap_elements((struct cudaExtent){8, 8, 4}, 3, 0), 256 + 32 + 4);
    EQUAL(mipmap_elements((struct cudaExtent){8, 8, 4}, 2, cudaArrayLayered), 256 + 64);
    EQUAL(mipmap_elements((struct cudaExtent){8, 8, 6}, 2, cudaArrayCubemap), 384 + 96);
    EQUAL(mipmap_elements((struct cudaExtent){4, 0, 0}, 99, 0), 4 + 2 + 1);

    struct cudaChannelFormatDesc rgba = {8, 8, 8, 8, cudaChannelFormatKindUnsigned};
    cudaArray_t flat, solid;
    OK(cudaMallocArray(&flat, &rgba, 100, 0, 0));
    EQUAL(live(0), 400);
    OK(cudaFreeArray(flat));
    EQUAL(cudaFreeArray(flat), cudaErrorInvalidResourceHandle);
    OK(cudaMalloc3DArray(&solid, &one_float, (struct cudaExtent){2, 3, 5}, 0));
    EQUAL(solid, flat);
    EQUAL(live(0), 120);
    rgba.w = 0;
    EQUAL(cudaMallocArray(&flat, &rgba, 1, 1, 0), cudaErrorInvalidChannelDescriptor);
}

static void test_report(void) {
    char path[32], line[8192] = "";
    int fd = memfd_create("report", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    setenv("CUDASIM_REPORT", path, true);
    OK(cudaMallocHost(&(void *){NULL}, 77));
    TRUE(cudasim_report());
    ssize_t length = read(fd, line, sizeof line - 1);
    EQUAL(strchr(line, '\n'), line + length - 1);
    TRUE(strstr(line, "\"pinned\":{\"live_bytes\":77,\"live_objects\":1,"));
}

const struct test memory_tests[] = {
    TEST(linear), TEST(edge_cases), TEST(seams),  TEST(pinned),
    TEST(arrays), TEST(report),     {NULL, NULL},
};
