// Tests with several processes or threads.
#include "selftest.h"

static int ipc_pipe[2];

static void import_ipc_handle(void) {
    union {
        cudaIpcMemHandle_t runtime;
        CUipcMemHandle driver;
    } handle;
    void *first;
    CUdeviceptr second;
    EQUAL(read(ipc_pipe[0], &handle, sizeof handle), sizeof handle);
    OK(cudaIpcOpenMemHandle(&first, handle.runtime, cudaIpcMemLazyEnablePeerAccess));
    OK(cuIpcOpenMemHandle(&second, handle.driver, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EQUAL(second, first);
    EQUAL(live(0), 0);
    EQUAL(cudaFree(first), cudaErrorInvalidValue);
    OK(cudaIpcCloseMemHandle(first));
    OK(cudaIpcCloseMemHandle(first));
    EQUAL(cudaIpcCloseMemHandle(first), cudaErrorInvalidValue);
}

static void test_ipc(void) {
    void *pointer, *imported;
    cudaIpcMemHandle_t handle;
    OK(pipe(ipc_pipe));
    pid_t importer = start_child(import_ipc_handle);
    OK(cudaMalloc(&pointer, MIB));
    OK(cudaIpcGetMemHandle(&handle, pointer));
    EQUAL(write(ipc_pipe[1], &handle, sizeof handle), sizeof handle);
    TRUE(succeeds(importer));
    EQUAL(cudaIpcOpenMemHandle(&imported, handle, 1), cudaErrorDeviceUninitialized);

    int fd;
    struct cudaMemPoolPtrExportData data;
    CUmemoryPool view,
        pool = create_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_DEVICE, 0);
    OK(cudaMallocFromPoolAsync(&pointer, MIB, pool, NULL));
    OK(cudaMemPoolExportToShareableHandle(&fd, pool, cudaMemHandleTypePosixFileDescriptor, 0));
    OK(cudaMemPoolImportFromShareableHandle(&view, (void *)(intptr_t)fd,
                                            cudaMemHandleTypePosixFileDescriptor, 0));
    OK(cudaMemPoolExportPointer(&data, pointer));
    OK(cudaMemPoolImportPointer(&imported, view, &data));
    EQUAL(live(0), 2 * MIB);
    OK(cudaFreeAsync(imported, NULL));
    EQUAL(live(0), 2 * MIB);
}

static void expect_no_cuda(void) {
    EQUAL(cuInit(0), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cudaMalloc(&(void *){NULL}, 1), cudaErrorInitializationError);
    EQUAL(live(0), 0);
}

static void test_fork(void) {
    OK(cudaMalloc(&(void *){NULL}, MIB));
    TRUE(succeeds(start_child(expect_no_cuda)));
    EQUAL(live(0), MIB);
}

enum { THREADS = 8, ROUNDS = 2000 };

static void *churn(void *number) {
    OK(cudaSetDevice((intptr_t)number % 2));
    for (int i = 0; i < ROUNDS; i++) {
        void *linear, *async;
        OK(cudaMalloc(&linear, 1 + i * 100));
        OK(cudaMallocAsync_ptsz(&async, 4096, NULL));
        OK(cudaFree(linear));
        OK(cudaFreeAsync_ptsz(async, NULL));
    }
    return NULL;
}

static void test_threads(void) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        OK(pthread_create(&threads[i], NULL, churn, (void *)i));
    for (int i = 0; i < THREADS; i++)
        OK(pthread_join(threads[i], NULL));
    EQUAL(cudasim_count_of(1, CUDASIM_ALL_KINDS).allocated_objects, THREADS * ROUNDS);
    EQUAL(live(0) + live(1), 0);
}

static void hold_memory(void) {
    OK(cudaMalloc(&(void *){NULL}, 6000 * MIB + 1));
    EQUAL(write(ipc_pipe[1], "", 1), 1);
    pause();
}

static void test_other_processes(void) {
    char folder[] = "/tmp/cudasim-XXXXXX", command[64];
    TRUE(mkdtemp(folder));
    setenv("CUDASIM_STATE", folder, true);
    OK(pipe(ipc_pipe));
    pid_t holder = start_child(hold_memory);
    EQUAL(read(ipc_pipe[0], command, 1), 1);
    EQUAL(cudaMalloc(&(void *){NULL}, 4000 * MIB), cudaErrorMemoryAllocation);

    nvmlDevice_t device;
    nvmlMemory_t memory;
    nvmlProcessInfo_t processes[2];
    unsigned count = 1;
    OK(nvmlInit_v2());
    OK(nvmlDeviceGetHandleByIndex_v2(0, &device));
    EQUAL(nvmlDeviceGetComputeRunningProcesses_v3(device, &count, processes),
          NVML_ERROR_INSUFFICIENT_SIZE);
    OK(nvmlDeviceGetComputeRunningProcesses_v3(device, &count, processes));
    EQUAL(processes[0].pid, getpid());
    EQUAL(processes[1].pid, holder);
    EQUAL(processes[1].usedGpuMemory, CONTEXT_COST + 6002 * MIB);

    kill(holder, SIGKILL);
    TRUE(!succeeds(holder));
    OK(nvmlDeviceGetMemoryInfo(device, &memory));
    // The first version counts the driver's reserve as used, and the second lists it apart.
    EQUAL(memory.used, CONTEXT_COST + 64 * MIB);
    nvmlMemory_v2_t parts = {.version = nvmlMemory_v2};
    OK(nvmlDeviceGetMemoryInfo_v2(device, &parts));
    EQUAL(parts.used, CONTEXT_COST);
    EQUAL(parts.reserved, 64 * MIB);
    size_t available, total;
    OK(cudaMemGetInfo(&available, &total));
    EQUAL(available, parts.free);
    EQUAL(total, parts.total - parts.reserved);
    OK(cudaMalloc(&(void *){NULL}, 4000 * MIB));
    snprintf(command, sizeof command, "/bin/rm -r %s", folder);
    OK(system(command));
}

const struct test processes_tests[] = {
    TEST(ipc), TEST(fork), TEST(threads), TEST(other_processes), {NULL, NULL},
};
