// The ways in which one process makes another, and programs that last.
#include "scenario.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

static char *self[] = {NULL, "leaf", NULL};

static FRAME void *keep(size_t size) {
    void *pointer;
    CHECK(cudaMalloc(&pointer, size));
    took(0, "linear", size);
    return pointer;
}

SCENARIO(leaf) {
    keep(MIB);
}

// The children go straight to CUDA, and so would win any race with the tracer.
SCENARIO(forks) {
    pid_t children[8];
    for (size_t i = 0; i < COUNT(children); i++) {
        if ((children[i] = fork()) == 0) {
            keep((i + 1) * MIB);
            return;
        }
    }
    for (size_t i = 0; i < COUNT(children); i++)
        await_child(children[i]);
    keep(100 * MIB);
}

SCENARIO(fork_after_cuda) {
    keep(2 * MIB);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    await_child(child);
    keep(4 * MIB);
}

// The grandchild is an orphan by the time it allocates. It holds the pipe open until it ends.
SCENARIO(daemonizes) {
    int done[2];
    CHECK(pipe(done));
    pid_t child = fork();
    if (child == 0) {
        setsid();
        pid_t parent = getpid();
        if (fork() != 0)
            _exit(0);
        while (getppid() == parent)
            sched_yield();
        keep(MIB);
        return;
    }
    await_child(child);
    close(done[1]);
    char c;
    EXPECT(read(done[0], &c, 1), 0);
}

static void *exec_leaf(void *unused) {
    execv(self[0], self);
    _exit(1);
    return unused;
}

SCENARIO(vforks) {
    pid_t child = vfork();
    if (child == 0)
        exec_leaf(NULL);
    await_child(child);
}

SCENARIO(spawns) {
    pid_t child;
    CHECK(posix_spawn(&child, self[0], NULL, NULL, self, environ));
    await_child(child);
}

SCENARIO(raw_system_calls) {
    pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(syscall(SYS_execve, self[0], self, environ));
    await_child(child);
}

SCENARIO(execs) {
    keep(2 * MIB);
    cudasim_report();
    exec_leaf(NULL);
}

SCENARIO(execs_from_thread) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, exec_leaf, NULL));
    pthread_join(thread, NULL);
}

SCENARIO(exec_fails) {
    keep(2 * MIB);
    EXPECT(execl("/nonexistent", "nonexistent", NULL), -1);
    keep(4 * MIB);
}

static FRAME void *churn(void *unused) {
    for (int i = 0; i < 200; i++) {
        CHECK(cudaFree(keep(MIB)));
        gave_back(0, "linear", MIB);
    }
    keep(2 * MIB);
    (void)unused;
    return keep(3 * MIB);
}

// The threads race to start CUDA, and then for the same addresses.
SCENARIO(threads) {
    pthread_t workers[8];
    for (size_t i = 0; i < COUNT(workers); i++)
        CHECK(pthread_create(&workers[i], NULL, churn, NULL));
    for (size_t i = 0; i < COUNT(workers); i++) {
        void *block;
        CHECK(pthread_join(workers[i], &block));
        CHECK(cudaFree(block));
        gave_back(0, "linear", 3 * MIB);
    }
}

static FRAME void *outlive(void *main_thread) {
    CHECK(pthread_join(*(pthread_t *)main_thread, NULL));
    // The join returns a moment before the kernel takes the main thread's memory, and so this link.
    while (access("/proc/self/exe", F_OK) == 0)
        usleep(1000);
    keep(MIB);
    cudasim_report();
    exit(0);
}

SCENARIO(main_thread_exits) {
    static pthread_t main_thread, other;
    main_thread = pthread_self();
    CHECK(pthread_create(&other, NULL, outlive, &main_thread));
    pthread_exit(NULL);
}

// Unlike most calls, epoll_wait fails with EINTR after any stop.
static void *wait_undisturbed(void *descriptor) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, *(int *)descriptor, &event));
    EXPECT(epoll_wait(poller, &event, 1, -1), 1);
    return NULL;
}

SCENARIO(other_thread_waits) {
    int wake[2];
    pthread_t thread;
    CHECK(pipe(wake));
    CHECK(pthread_create(&thread, NULL, wait_undisturbed, &wake[0]));
    keep(2 * MIB);
    spawns(arguments);
    EXPECT(write(wake[1], "", 1), 1);
    CHECK(pthread_join(thread, NULL));
}

SCENARIO(pauses) {
    void *first = keep(MIB);
    pause_at("holding");
    keep(2 * MIB);
    CHECK(cudaFree(first));
    gave_back(0, "linear", MIB);
    pause_at("swapped");
    spawns(arguments);
    dprintf(STDOUT_FILENO, "finished\n");
}

static FRAME void allocate_and_free_at(int depth) {
    void *pointer;
    if (depth > 0) {
        allocate_and_free_at(depth - 1);
        return;
    }
    CHECK(cudaMalloc(&pointer, MIB));
    CHECK(cudaFree(pointer));
}

// These are more calls than any ring holds. The first batch leaves the tracer nothing to learn
// about the rest. Each batch prints a dot.
SCENARIO(floods) {
    for (volatile int batch = 0; batch < 150; batch++) {
        for (int i = 0; i < 1000; i++)
            allocate_and_free_at(4);
        if (batch == 0)
            pause_at("warm");
        dprintf(STDOUT_FILENO, ".");
    }
    dprintf(STDOUT_FILENO, "finished\n");
}

int main(int argc __attribute__((unused)), char **argv) {
    static const struct scenario table[] = {
        ROW(leaf),
        ROW(forks),
        ROW(fork_after_cuda),
        ROW(daemonizes),
        ROW(vforks),
        ROW(spawns),
        ROW(raw_system_calls),
        ROW(execs),
        ROW(execs_from_thread),
        ROW(exec_fails),
        ROW(threads),
        ROW(main_thread_exits),
        ROW(other_thread_waits),
        ROW(pauses),
        ROW(floods),
    };
    self[0] = argv[0];
    return run_scenario(table, COUNT(table), argv);
}
