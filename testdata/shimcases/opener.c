// Reaches CUDA only at run time, in each way that the loader offers.
#include "../programs/scenario.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#define FROM(library, function) ((__typeof__(&function))dlsym(library, #function))

static void *open_as(const char *mode, const char *path) {
    int flags = strcmp(mode, "deepbind") == 0 ? RTLD_DEEPBIND
                : strcmp(mode, "global") == 0 ? RTLD_GLOBAL
                                              : RTLD_LOCAL;
    void *library = strcmp(mode, "dlmopen") == 0 ? dlmopen(LM_ID_NEWLM, path, RTLD_LAZY)
                                                 : dlopen(path, RTLD_LAZY | flags);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return library;
}

// Arguments: a mode and the plugin's path.
SCENARIO(plugin) {
    ((void (*)(void))dlsym(open_as(arguments[0], arguments[1]), "plugin_run"))();
    exit(0);
}

SCENARIO(runtime_handle) {
    void *block;
    CHECK(FROM(open_as("local", "libcudart.so.12"), cudaMalloc)(&block, MIB));
    took(0, "linear", MIB);
}

static FRAME void use_driver(void *driver) {
    CUcontext context;
    CUdeviceptr block;
    CHECK(FROM(driver, cuInit)(0));
    CHECK(FROM(driver, cuDevicePrimaryCtxRetain)(&context, 0));
    CHECK(FROM(driver, cuCtxSetCurrent)(context));
    CHECK(FROM(driver, cuMemAlloc_v2)(&block, MIB));
    CHECK(FROM(driver, cuMemFree_v2)(block));
    took(0, "linear", MIB);
    gave_back(0, "linear", MIB);
}

SCENARIO(driver_handle) {
    use_driver(open_as("local", "libcuda.so.1"));
}

// Neighbouring mappings merge, so their number would not show a leak.
static long executable_bytes(const char *path_part) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[5000], permissions[5];
    long start, end, sum = 0;
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx %4s", &start, &end, permissions) == 3 && permissions[2] == 'x' &&
            strstr(line, path_part))
            sum += end - start;
    fclose(maps);
    return sum;
}

// Arguments: a mode and a count.
SCENARIO(reopens) {
    long settled = 0;
    for (int i = 0; i < atoi(arguments[1]); i++) {
        void *driver = open_as(arguments[0], "libcuda.so.1");
        use_driver(driver);
        CHECK(dlclose(driver));
        CHECK(executable_bytes("libcuda"));
        if (i == 1)
            settled = executable_bytes("");
    }
    EXPECT(executable_bytes(""), settled);
    exit(0);
}

// Arguments: a count. No driver is loaded until the children ask for one, and each can start it.
SCENARIO(forks_before_cuda) {
    for (int i = 0; i < atoi(arguments[0]); i++) {
        CHECK(executable_bytes("libcuda"));
        void *driver = i % 2 ? open_as("local", "libcuda.so.1") : NULL;
        pid_t child = fork();
        if (child == 0) {
            use_driver(driver ? driver : open_as("local", "libcuda.so.1"));
            return;
        }
        await_child(child);
        if (driver)
            CHECK(dlclose(driver));
    }
    exit(0);
}

// As daemons and Python's subprocess do. With arguments, the child runs them.
SCENARIO(closes_descriptors) {
    pid_t child = fork();
    if (child != 0) {
        await_child(child);
        exit(0);
    }
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    if (arguments[0])
        CHECK(execv(arguments[0], arguments));
    use_driver(open_as("local", "libcuda.so.1"));
    // Only the driver has kept one, for its device file.
    EXPECT(open("/dev/null", O_RDONLY), 1);
}

// For a driver whose cuMemAlloc_v2 answers with one more than the size.
SCENARIO(odd_driver) {
    void *driver = open_as("local", arguments[0]);
    CUdeviceptr block;
    CHECK(FROM(driver, cuMemAlloc_v2)(&block, 4096));
    EXPECT(block, 4097);
    CHECK(FROM(driver, cuMemAllocManaged)(&block, 8192, 1));
    exit(0);
}

int main(int argc, char **argv) {
    static const struct scenario table[] = {
        ROW(plugin),     ROW(runtime_handle),    ROW(driver_handle),      ROW(reopens),
        ROW(odd_driver), ROW(forks_before_cuda), ROW(closes_descriptors),
    };
    (void)argc;
    return run_scenario(table, COUNT(table), argv);
}
