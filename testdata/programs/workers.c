// Programs that fork many children at once, as a data loader does.
#include "scenario.h"

#include <cuda_runtime_api.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>

static char *self[] = {NULL, "leaf", NULL};

static FRAME void keep(size_t size) {
    void *pointer;
    CHECK(cudaMalloc(&pointer, size));
    took(0, "linear", size);
}

SCENARIO(leaf) {
    keep(MIB);
}

// The ways in which a worker can get to CUDA. Each leads to one process that allocates.

static void execs(void) {
    execv(self[0], self);
    _exit(1);
}

static void spawns(void) {
    pid_t child;
    CHECK(posix_spawn(&child, self[0], NULL, NULL, self, environ));
    await_child(child);
}

static void forks_and_execs(void) {
    pid_t child = fork();
    if (child == 0)
        execs();
    await_child(child);
}

static void *run_thread(void *work) {
    ((void (*)(void))work)();
    return NULL;
}

static void in_thread(void (*work)(void)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_thread, work));
    CHECK(pthread_join(thread, NULL));
}

static void execs_from_thread(void) {
    in_thread(execs);
}

static void spawns_from_thread(void) {
    in_thread(spawns);
}

static int parent_has_started_cuda;

static void allocates(void) {
    void *pointer;
    if (parent_has_started_cuda) {
        EXPECT(cudaMalloc(&pointer, MIB), cudaErrorInitializationError);
        execs();
    }
    keep(MIB);
    cudasim_report();
}

static void (*const ways[])(void) = {
    execs, spawns, forks_and_execs, allocates, execs_from_thread, spawns_from_thread};
enum { WORKERS = 3 * COUNT(ways) };
static pid_t workers[WORKERS];

// The argument is "after" or "before": when the workers are forked, as seen from CUDA's start.
static void fork_workers(const char *when, void (*first)(void)) {
    if ((parent_has_started_cuda = strcmp(when, "after") == 0))
        keep(2 * MIB);
    for (int i = 0; i < WORKERS; i++) {
        if ((workers[i] = fork()) == 0) {
            first();
            ways[i % COUNT(ways)]();
            _exit(0);
        }
    }
}

static void await_workers(void) {
    for (int i = 0; i < WORKERS; i++)
        await_child(workers[i]);
    keep(4 * MIB);
}

static void do_nothing(void) {}

SCENARIO(hurry) {
    fork_workers(arguments[0], do_nothing);
    await_workers();
}

// The workers go on at different times, so that some do so just as they get their probes.
static void sleep_a_little(void) {
    usleep(90000 + getpid() % WORKERS * 6000);
}

SCENARIO(dawdle) {
    fork_workers(arguments[0], sleep_a_little);
    await_workers();
}

// An exec takes long in a large process, so the third child is in one just as its turn comes.
SCENARIO(large) {
    enum { ROUNDS = 24, SIZE = 100 * MIB };
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, SIZE, MADV_NOHUGEPAGE);
    memset(memory, 1, SIZE);
    keep(2 * MIB);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 3; i++) {
            if ((workers[i] = fork()) != 0)
                continue;
            if (i < 2)
                _exit(0);
            usleep(98000 + round * 500);
            execs();
        }
        for (int i = 0; i < 3; i++)
            await_child(workers[i]);
    }
}

static int gate[2];

// Unlike most calls, epoll_wait fails with EINTR after any stop.
static void wait_at_gate(void) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, gate[0], &event));
    EXPECT(epoll_wait(poller, &event, 1, -1), 1);
}

// The workers idle until a line comes. Their PIDs are printed first.
SCENARIO(idle) {
    CHECK(pipe(gate));
    fork_workers(arguments[0], wait_at_gate);
    for (int i = 0; i < WORKERS; i++)
        dprintf(STDOUT_FILENO, "worker %d\n", workers[i]);
    pause_at("idle");
    EXPECT(write(gate[1], "", 1), 1);
    await_workers();
    dprintf(STDOUT_FILENO, "finished\n");
}

// The workers and their parent all start CUDA on their own, and each allocates once more after a
// line.
SCENARIO(ranks) {
    int ready[2];
    CHECK(pipe(gate) || pipe(ready));
    for (int i = 0; i < 2; i++) {
        if ((workers[i] = fork()) == 0) {
            // Only the first has started CUDA by then.
            if (i == 0)
                CHECK(cudaFree(NULL));
            EXPECT(write(ready[1], "", 1), 1);
            wait_at_gate();
            keep(MIB);
            return;
        }
        EXPECT(read(ready[0], &(char){0}, 1), 1);
    }
    CHECK(cudaFree(NULL));
    pause_at("idle");
    EXPECT(write(gate[1], "", 1), 1);
    for (int i = 0; i < 2; i++)
        await_child(workers[i]);
    keep(MIB);
}

static int has_tracer(void) {
    char status[4096] = {0};
    int file = open("/proc/self/status", O_RDONLY);
    ASSERT(read(file, status, sizeof status - 1) > 0 && close(file) == 0);
    return !strstr(status, "TracerPid:\t0\n");
}

// These workers never sleep.
static void spin_while_traced(void) {
    while (has_tracer())
        continue;
}

SCENARIO(busy) {
    fork_workers(arguments[0], spin_while_traced);
    await_workers();
}

// A parent sees each stop and signal of its workers once, as it would without a tracer.
SCENARIO(signals) {
    keep(2 * MIB);
    for (int i = 0; i < WORKERS; i++) {
        if ((workers[i] = fork()) == 0) {
            for (;;)
                pause();
        }
    }
    for (int i = 0; i < WORKERS; i++) {
        int status;
        CHECK(kill(workers[i], SIGSTOP));
        EXPECT(waitpid(workers[i], &status, WUNTRACED), workers[i]);
        ASSERT(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
        CHECK(kill(workers[i], SIGCONT));
        CHECK(kill(workers[i], SIGTERM));
        EXPECT(waitpid(workers[i], &status, WUNTRACED), workers[i]);
        ASSERT(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    }
}

// Each program is killed while the loader is still at work, or sooner.
SCENARIO(kills_new_programs) {
    keep(2 * MIB);
    for (int i = 0; i < 20; i++) {
        pid_t child;
        CHECK(posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "600", NULL}, environ));
        CHECK(kill(child, SIGKILL));
        EXPECT(waitpid(child, NULL, 0), child);
    }
}

// Runs short programs without a pause, until its input ends.
SCENARIO(runs_commands) {
    keep(2 * MIB);
    dprintf(STDOUT_FILENO, "running\n");
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
        pid_t child;
        CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ));
        await_child(child);
    }
}

int main(int argc __attribute__((unused)), char **argv) {
    static const struct scenario table[] = {
        ROW(leaf),          ROW(hurry), ROW(dawdle),  ROW(large),
        ROW(idle),          ROW(busy),  ROW(signals), ROW(kills_new_programs),
        ROW(runs_commands), ROW(ranks),
    };
    self[0] = argv[0];
    return run_scenario(table, COUNT(table), argv);
}
