// Calls CUDA through code that it generates, and describes that code in a perf map. It deletes the
// map before it ends.
#include "scenario.h"

#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <sys/stat.h>

// push %rbp; mov %rsp,%rbp; mov %rdi,%rax; mov %rsi,%rdi; call *%rax; pop %rbp; ret
static const unsigned char trampoline[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x89, 0xf8,
                                           0x48, 0x89, 0xf7, 0xff, 0xd0, 0x5d, 0xc3};
typedef void trampoline_type(void (*)(size_t), size_t);

static char map_path[64];

static void announce(void *code, const char *name) {
    FILE *map = fopen(map_path, "a");
    ASSERT(map);
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof trampoline, name);
    CHECK(fclose(map));
}

static void *generate(const char *name) {
    void *code = mmap(NULL, 4 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT(code != MAP_FAILED);
    memcpy(code, trampoline, sizeof trampoline);
    CHECK(mprotect(code, 4 * KIB, PROT_READ | PROT_EXEC));
    if (name)
        announce(code, name);
    return code;
}

static FRAME void allocate(size_t bytes) {
    void *pointer;
    CHECK(cudaMalloc(&pointer, bytes));
    took(0, "linear", bytes);
}

static FRAME void call(void *code, size_t bytes) {
    ((trampoline_type *)code)(allocate, bytes);
}

// One function at two addresses, and one that the map leaves out.
SCENARIO(named) {
    void *code[] = {generate("render frame"), generate("render frame"), generate(NULL)};
    for (volatile size_t i = 0; i < COUNT(code); i++)
        call(code[i], i < 2 ? 1000 : 2000);
}

SCENARIO(reused) {
    void *code = generate("first");
    call(code, 1000);
    pause_at("first");
    announce(code, "second");
    call(code, 2000);
    pause_at("second");
    call(code, 3000);
}

// A child has a map of its own. It is forked first, since CUDA does not survive a fork.
SCENARIO(forked) {
    void *code = generate("parent's");
    pid_t child = fork();
    if (child == 0) {
        snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
        announce(code, "child's");
        call(code, 2000);
    } else {
        await_child(child);
        call(code, 1000);
    }
}

// The next program finds a map that names every address.
SCENARIO(leftover) {
    FILE *map = fopen(map_path, "w");
    ASSERT(map);
    fputs("1 7fffffffffff leftover\n", map);
    CHECK(fclose(map));
    CHECK(execl("/proc/self/exe", "generated", "named", NULL));
}

SCENARIO(fifo) {
    unlink(map_path);
    CHECK(mkfifo(map_path, 0600));
    call(generate(NULL), 2000);
}

int main(int argc __attribute__((unused)), char **argv) {
    static const struct scenario table[] = {ROW(named), ROW(reused), ROW(forked), ROW(leftover),
                                            ROW(fifo)};
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    int status = run_scenario(table, COUNT(table), argv);
    unlink(map_path);
    return status;
}
