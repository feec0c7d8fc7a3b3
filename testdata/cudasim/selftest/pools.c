// Tests of stream-ordered pools and of virtual memory management (VMM).
#include "selftest.h"

static void test_pool_retention(void) {
    void *pointer;
    cudaMemPool_t pool;
    uint64_t figure = 6 * MIB;
    OK(cudaMallocAsync(&pointer, 10 * MIB, NULL));
    OK(cudaFreeAsync(pointer, NULL));
    EQUAL(live(0), 0);
    EQUAL(beyond_context(0), 10 * MIB);
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &figure));
    OK(cudaStreamSynchronize(NULL));
    EQUAL(beyond_context(0), 6 * MIB);
    OK(cudaMemPoolTrimTo(pool, 2 * MIB));
    EQUAL(beyond_context(0), 2 * MIB);
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemHigh, &figure));
    EQUAL(figure, 10 * MIB);
    EQUAL(cudaMemPoolDestroy(pool), cudaErrorInvalidValue);

    OK(cudaMallocAsync(&pointer, 6000 * MIB, NULL));
    OK(cudaFreeAsync(pointer, NULL));
    OK(cudaMalloc(&pointer, 5000 * MIB));
    EQUAL(beyond_context(0), 5000 * MIB);
}

static void test_pool_places(void) {
    void *pointer;
    cudaStream_t stream;
    OK(cudaSetDevice(1));
    OK(cudaStreamCreate(&stream));
    OK(cudaSetDevice(0));
    OK(cudaMallocAsync(&pointer, MIB, stream));
    EQUAL(live_of(1, CUDASIM_ASYNC), MIB);
    OK(cudaFree(pointer));
    OK(cudaDeviceSynchronize());

    CUmemoryPool pool = create_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_DEVICE, 1);
    OK(cudaMallocFromPoolAsync_ptsz(&pointer, 4 * MIB, pool, NULL));
    EQUAL(cudaDeviceSetMemPool(0, pool), cudaErrorInvalidValue);
    OK(cudaDeviceSetMemPool(1, pool));
    OK(cudaMemPoolDestroy(pool));
    EQUAL(beyond_context(1), 4 * MIB);
    OK(cudaFreeAsync(pointer, NULL));
    EQUAL(beyond_context(1), 0);
    OK(cudaMallocAsync(&pointer, MIB, stream));

    pool = create_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_HOST_NUMA, 0);
    OK(cudaMallocFromPoolAsync(&pointer, MIB, pool, NULL));
    EQUAL(live_of(CUDASIM_PINNED, CUDASIM_ASYNC), MIB);
    pool = create_pool(CU_MEM_ALLOCATION_TYPE_MANAGED, CU_MEM_LOCATION_TYPE_INVALID, 0);
    OK(cudaMallocFromPoolAsync(&pointer, MIB, pool, NULL));
    EQUAL(live_of(0, CUDASIM_MANAGED), MIB);
    EQUAL(beyond_context(0), 0);
}

static void test_vmm_references(void) {
    OK(cuInit(0));
    CUdeviceptr base;
    CUmemGenericAllocationHandle retained, first = create_page(CU_MEM_LOCATION_TYPE_DEVICE),
                                           second = create_page(CU_MEM_LOCATION_TYPE_HOST_NUMA);
    OK(cuMemAddressReserve(&base, 8 * MIB, 0, 0, 0));
    OK(cuMemMap(base, 2 * MIB, 0, first, 0));
    OK(cuMemMap(base + 2 * MIB, 2 * MIB, 0, second, 0));
    OK(cuMemMap(base + 4 * MIB, 2 * MIB, 0, first, 0));
    EQUAL(cuMemMap(base, 2 * MIB, 0, second, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemRelease(first));
    OK(cuMemRelease(second));
    EQUAL(cuMemRelease(second), CUDA_ERROR_INVALID_VALUE);
    EQUAL(live_of(0, CUDASIM_VMM), 2 * MIB);
    EQUAL(live_of(CUDASIM_PINNED, CUDASIM_VMM), 2 * MIB);

    OK(cuMemRetainAllocationHandle(&retained, (void *)(base + 99)));
    EQUAL(retained, first);
    EQUAL(cuMemUnmap(base, 3 * MIB), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(base, 6 * MIB));
    EQUAL(live(CUDASIM_PINNED), 0);
    EQUAL(live(0), 2 * MIB);
    OK(cuMemRelease(retained));
    EQUAL(live(0), 0);
    OK(cuMemAddressFree(base, 8 * MIB));
    EQUAL(create_page(CU_MEM_LOCATION_TYPE_DEVICE), first);
}

static void test_vmm_export(void) {
    OK(cuInit(0));
    int fd;
    CUmemGenericAllocationHandle imported, handle = create_page(CU_MEM_LOCATION_TYPE_DEVICE);
    OK(cuMemExportToShareableHandle(&fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    OK(cuMemRelease(handle));
    EQUAL(live(0), 2 * MIB);
    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd,
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    close(fd);
    EQUAL(live(0), 2 * MIB);
    OK(cuMemRelease(imported));
    EQUAL(live(0), 0);
}

static void test_vmm_attachments(void) {
    cudaArray_t array;
    OK(cudaMallocArray(&array, &one_float, 64, 64, cudaArrayDeferredMapping));
    EQUAL(live(0), 0);
    CUmemGenericAllocationHandle group, handle = create_page(CU_MEM_LOCATION_TYPE_DEVICE);
    CUarrayMapInfo map = {.resource.array = (CUarray)array,
                          .memOperationType = CU_MEM_OPERATION_TYPE_MAP,
                          .memHandle = {handle}};
    OK(cuMemMapArrayAsync(&map, 1, NULL));
    OK(cuMulticastCreate(&group, &(CUmulticastObjectProp){.numDevices = 1, .size = 2 * MIB}));
    OK(cuMulticastAddDevice(group, 0));
    OK(cuMulticastBindMem(group, 0, handle, 0, 2 * MIB, 0));
    OK(cuMemRelease(handle));
    OK(cudaFreeArray(array));
    EQUAL(live(0), 2 * MIB);
    OK(cuMulticastUnbind(group, 0, 0, 2 * MIB));
    EQUAL(live(0), 0);
}

static CUresult create_with_fabric_handle(void) {
    CUmemAllocationProp props = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = CU_MEM_HANDLE_TYPE_FABRIC |
                                                         CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    OK(cuInit(0));
    return cuMemCreate(&(CUmemGenericAllocationHandle){0}, 2 * MIB, &props, 0);
}

static void test_no_imex(void) {
    EQUAL(create_with_fabric_handle(), CUDA_ERROR_NOT_PERMITTED);
    EQUAL(cudasim_footprint(0), 0);
}

static void test_imex(void) {
    setenv("CUDASIM_IMEX", "1", true);
    OK(create_with_fabric_handle());
    EQUAL(live(0), 2 * MIB);
}

const struct test pools_tests[] = {
    TEST(pool_retention),  TEST(pool_places), TEST(vmm_references), TEST(vmm_export),
    TEST(vmm_attachments), TEST(no_imex),     TEST(imex),           {NULL, NULL},
};
