// Programs to which, or to whose profiler, something goes wrong.
#include <cuda_runtime_api.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "scenario.h"

static void *kept;
static char *self;

static FRAME void use_scratch(void) {
    void *scratch;
    CHECK(cudaMalloc(&scratch, 4 * KIB));
    CHECK(cudaFree(scratch));
}

static FRAME void keep(size_t size) {
    CHECK(cudaMalloc(&kept, size));
}

static FRAME void beat(void) {
    CHECK(cudaMalloc(&kept, KIB));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(STDOUT_FILENO, "beat %ld%09ld\n", now.tv_sec, now.tv_nsec);
}

static _Atomic int stopping;

static void *scratch_until_stopped(void *unused) {
    for (; !stopping; usleep(1000))
        use_scratch();
    return unused;
}

SCENARIO(leaf) {
    use_scratch();
}

// Does all that makes a thread wait for vramprof, over and over, until its input ends and a little
// longer. The argument is a library to load.
SCENARIO(works) {
    dprintf(STDOUT_FILENO, "started %d\n", getpid());
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, scratch_until_stopped, NULL));
    for (int round = 0, left = 3; left > 0; round++) {
        beat();
        if (round % 2) {
            void *library = dlopen(arguments[0], RTLD_NOW);
            ASSERT(library && dlclose(library) == 0);
        } else {
            pid_t child = fork();
            if (child == 0)
                _exit(execl(self, self, "leaf", NULL));
            await_child(child);
        }
        left -= poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, round < 10 ? 0 : 100);
    }
    stopping = 1;
    CHECK(pthread_join(thread, NULL));
    dprintf(STDOUT_FILENO, "finished\n");
}

static volatile sig_atomic_t signals;

static void count_signal(int number) {
    signals += number == SIGTERM;
}

// Saves its work at SIGTERM, as a training job does. With an argument, it leaves its process group.
SCENARIO(saves) {
    signal(SIGTERM, count_signal);
    ASSERT(!arguments[0] || setpgid(0, 0) == 0);
    keep(MIB);
    dprintf(STDOUT_FILENO, "ready\n");
    while (!signals)
        usleep(1000);
    for (int i = 0; i < 50; i++)
        usleep(10000);
    printf("signals: %d\n", signals);
}

static FRAME void live(pid_t as, size_t size) {
    if (as == 0 || as == getpid()) {
        keep(size);
        cudasim_report();
    }
    raise(SIGKILL);
}

static pid_t live_in_child(pid_t as, size_t size) {
    pid_t child = fork();
    if (child == 0)
        live(as, size);
    EXPECT(waitpid(child, NULL, 0), child);
    return child;
}

static void set_last_pid(pid_t pid) {
    int last = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
    ASSERT(dprintf(last, "%d", pid) > 0 && close(last) == 0);
}

// Must be root in a PID namespace of its own. vramprof's threads take some PIDs at each fork, and
// may keep the one that we want.
SCENARIO(reuses_pid) {
    for (pid_t start = 5000; start < 10000; start += 100) {
        set_last_pid(start);
        pid_t first = live_in_child(0, 64 * MIB);
        for (int attempt = 0; attempt < 40; attempt++) {
            set_last_pid(first - 1 - attempt % 8);
            if (live_in_child(first, 32 * MIB) == first)
                return;
        }
    }
    ASSERT(!"the PID came again");
}

// Leaves a record in the shim's ring unfinished, as a signal handler that jumps away would. The
// ring is the mapping of the channel that lies furthest into it, and begins with its write
// position.
static void jam_ring(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, offset, ring = 0, furthest = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (strstr(line, "/memfd:vramprof ") &&
            sscanf(line, "%lx-%*x %*s %lx", &start, &offset) == 2 && offset > furthest)
            ring = start, furthest = offset;
    }
    if (ring)
        *(unsigned long *)ring += 8;
}

// Holds ever more, and gives it all back when no ring has room for the news.
SCENARIO(frees_unseen) {
    enum { STEPS = 1500 };
    void *blocks[STEPS];
    for (volatile int i = 0; i < STEPS; i++) {
        keep(MIB);
        blocks[i] = kept;
        for (int j = 0; j < 100; j++)
            use_scratch();
        if (i == 0)
            pause_at("warm");
        if (i == STEPS / 3)
            jam_ring();
    }
    for (int i = 0; i < STEPS; i++)
        CHECK(cudaFree(blocks[i]));
    pause_at("freed");
}

enum { WORKERS = 8, THREADS = 8 };

static void *serve_request(void *unused) {
    for (int i = 0; i < 3; i++)
        use_scratch();
    return unused;
}

// Each round is many short threads in each of several processes. The argument is how many batches.
SCENARIO(soaks) {
    int orders[WORKERS][2], done[2];
    char line[16] = "";
    CHECK(pipe(done));
    for (int w = 0; w < WORKERS; w++) {
        CHECK(pipe(orders[w]));
        if (fork() != 0)
            continue;
        keep(MIB);
        while (read(orders[w][0], line, 1) == 1 && line[0]) {
            for (int batch = atoi(arguments[0]); batch > 0; batch--) {
                pthread_t threads[THREADS];
                for (int i = 0; i < THREADS; i++)
                    CHECK(pthread_create(&threads[i], NULL, serve_request, NULL));
                for (int i = 0; i < THREADS; i++)
                    CHECK(pthread_join(threads[i], NULL));
            }
            EXPECT(write(done[1], line, 1), 1);
        }
        return;
    }
    for (int round = 1; fgets(line, sizeof line, stdin); round++) {
        for (int w = 0; w < WORKERS; w++)
            EXPECT(write(orders[w][1], "x", 1), 1);
        for (int w = 0; w < WORKERS; w++)
            EXPECT(read(done[0], line, 1), 1);
        dprintf(STDOUT_FILENO, "round %d\n", round);
    }
    for (int w = 0; w < WORKERS; w++)
        EXPECT(write(orders[w][1], "", 1), 1);
    for (int status; wait(&status) > 0;)
        CHECK(status);
}

static FRAME void descend(int levels, long path);

// Ten call sites for each digit of the path.
#define DIGIT(n)                                                                                   \
    static FRAME void digit_##n(int levels, long path) {                                           \
        descend(levels - 1, path / 10);                                                            \
    }
#define DIGITS(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8) each(9)
#define NAME(n) digit_##n,
DIGITS(DIGIT)

static FRAME void descend(int levels, long path) {
    static void (*const digits[])(int, long) = {DIGITS(NAME)};
    if (levels)
        digits[path % 10](levels, path);
    else
        keep(256);
}

// Keeps one block from each of 100,000 stacks.
SCENARIO(branches) {
    for (long path = 0; path < 100000; path++)
        descend(5, path);
}

static void *sleep_for_good(void *unused) {
    pause();
    return unused;
}

// Takes every thread that a limit allows, and allocates then.
SCENARIO(crowds) {
    int started = 0;
    for (pthread_t thread; pthread_create(&thread, NULL, sleep_for_good, NULL) == 0;)
        ASSERT(++started < 1000);
    keep(MIB);
    printf("allocated\n");
}

int main(int argc __attribute__((unused)), char **argv) {
    static const struct scenario table[] = {
        ROW(leaf),         ROW(works), ROW(saves),    ROW(reuses_pid),
        ROW(frees_unseen), ROW(soaks), ROW(branches), ROW(crowds),
    };
    self = argv[0];
    return run_scenario(table, COUNT(table), argv);
}
