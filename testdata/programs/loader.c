// A program that knows nothing of CUDA until it loads a library, whose path is its argument.
#include "scenario.h"

#include <cuda.h>
#include <sys/sendfile.h>

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return library;
}

static void unload(void *library, const char *path) {
    CHECK(dlclose(library));
    ASSERT(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

static FRAME void run_plugin(void *library, size_t size, bool keep) {
    ((void (*)(size_t, bool))dlsym(library, "plugin_run"))(size, keep);
}

SCENARIO(loads) {
    run_plugin(load(arguments[0]), MIB, true);
}

// Each library is closed before the next is loaded, which is then likely to take its place.
SCENARIO(reloads) {
    for (size_t i = 0; arguments[i]; i++) {
        void *library = load(arguments[i]);
        run_plugin(library, (i + 1) * MIB, !arguments[i + 1]);
        if (arguments[i + 1])
            unload(library, arguments[i]);
    }
}

SCENARIO(deletes) {
    void *library = load(arguments[0]);
    CHECK(unlink(arguments[0]));
    run_plugin(library, MIB, true);
}

// The child has the library, but no path leads to it.
SCENARIO(deletes_and_forks) {
    void *library = load(arguments[0]);
    CHECK(unlink(arguments[0]));
    pid_t child = fork();
    if (child == 0)
        run_plugin(library, MIB, true);
    else
        await_child(child);
}

// Puts another library at the path of one that is loaded, and later loads that too.
SCENARIO(renames_over) {
    void *library = load(arguments[0]);
    CHECK(rename(arguments[1], arguments[0]));
    run_plugin(library, MIB, false);
    unload(library, arguments[0]);
    run_plugin(load(arguments[0]), 2 * MIB, true);
}

// As cp does, which keeps the file and changes its contents.
SCENARIO(writes_over) {
    void *library = load(arguments[0]);
    run_plugin(library, MIB, false);
    unload(library, arguments[0]);
    int from = open(arguments[1], O_RDONLY), to = open(arguments[0], O_WRONLY | O_TRUNC);
    ASSERT(sendfile(to, from, NULL, 100 * MIB) > 0 && close(to) == 0);
    run_plugin(load(arguments[0]), 2 * MIB, true);
}

// Loads and deletes many libraries, and only then uses the middle one and the last.
SCENARIO(loads_many) {
    void *libraries[2000];
    size_t count = 0;
    for (; arguments[count]; count++)
        libraries[count] = load(arguments[count]);
    for (size_t i = 0; i < count; i++)
        CHECK(unlink(arguments[i]));
    pause_at("loaded");
    run_plugin(libraries[count / 2], MIB, true);
    run_plugin(libraries[count - 1], 2 * MIB, true);
}

// The parent loads the first library, and its child the second.
SCENARIO(loads_in_child) {
    load(arguments[0]);
    pid_t child = fork();
    if (child == 0)
        run_plugin(load(arguments[1]), MIB, true);
    else
        await_child(child);
}

#define FROM(library, function) ((__typeof__(&function))dlsym(library, #function))

// The simulator's count goes with its library, so each round reports.
SCENARIO(reloads_driver) {
    for (size_t round = 1; round <= 3; round++) {
        void *driver = load(arguments[0]);
        CUcontext context;
        CUdeviceptr address;
        CHECK(FROM(driver, cuInit)(0));
        CHECK(FROM(driver, cuCtxCreate_v2)(&context, 0, 0));
        CHECK(FROM(driver, cuMemAlloc_v2)(&address, round * MIB));
        CHECK(FROM(driver, cuMemFree_v2)(address));
        CHECK(FROM(driver, cuCtxDestroy_v2)(context));
        FROM(driver, cudasimReport)();
        unload(driver, arguments[0]);
    }
}

// cuBLAS has a private runtime with no symbols, so only the driver sees it allocate.
SCENARIO(cublas) {
    void *handle;
    CHECK(((int (*)(void **))dlsym(load("libcublas.so.12"), "cublasCreate_v2"))(&handle));
}

int main(int argc __attribute__((unused)), char **argv) {
    static const struct scenario table[] = {
        ROW(loads),          ROW(reloads),        ROW(deletes),      ROW(deletes_and_forks),
        ROW(reloads_driver), ROW(cublas),         ROW(renames_over), ROW(writes_over),
        ROW(loads_many),     ROW(loads_in_child),
    };
    return run_scenario(table, COUNT(table), argv);
}
