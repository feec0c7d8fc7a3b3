// Processes that are killed, or lose vramprof, in the middle of something.
#include "../programs/driver.h"

#include <signal.h>

// More than the shim has mailboxes.
enum { VICTIMS = 140 };

static FRAME void churn(size_t size) {
    CUdeviceptr address;
    CHECK(cuMemAlloc_v2(&address, size));
    CHECK(cuMemFree_v2(address));
}

static FRAME void survive(void) {
    use_primary(0);
    take_linear(0, 3 * MIB);
}

// Each of these needs an answer from vramprof.

static void connects(void) {
    CHECK(cuInit(0));
}

static void execs(void) {
    CHECK(execl("/bin/true", "true", NULL));
}

static void loads(void) {
    ASSERT(dlopen("libcudart.so.12", RTLD_NOW));
}

static void unwinds(void) {
    churn(MIB);
}

struct question {
    const char *name;
    void (*ask)(void);
    bool is_connected;
};

static const struct question *question_named(const char *name) {
    static const struct question all[] = {
        {"connects", connects, false},
        {"execs", execs, false},
        {"loads", loads, true},
        {"unwinds", unwinds, true},
    };
    const struct question *found = all;
    while (strcmp(found->name, name) != 0)
        ASSERT(++found < all + COUNT(all));
    return found;
}

static void signal_on(int fd) {
    EXPECT(write(fd, "", 1), 1);
}

static void await_signal(int fd) {
    EXPECT(read(fd, &(char){0}, 1), 1);
}

static bool is_asleep(pid_t pid) {
    char path[40], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    ASSERT(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

// The test stops vramprof at "ready". At "asking", every child waits for an answer or a slot.
static void start_askers(const struct question *question, pid_t *children, int count) {
    int up[2], down[2];
    CHECK(pipe(up) || pipe(down));
    for (int i = 0; i < count; i++) {
        if ((children[i] = fork()) == 0) {
            if (question->is_connected)
                use_primary(0);
            signal_on(up[1]);
            await_signal(down[0]);
            signal_on(up[1]);
            question->ask();
            _exit(0);
        }
        await_signal(up[0]);
    }
    pause_at("ready");
    for (int i = 0; i < count; i++) {
        signal_on(down[1]);
        await_signal(up[0]);
    }
    for (int i = 0; i < count; i++)
        while (!is_asleep(children[i]))
            usleep(1000);
}

static void kill_child(pid_t child) {
    int status;
    CHECK(kill(child, SIGKILL));
    EXPECT(waitpid(child, &status, 0), child);
    ASSERT(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

// Arguments: a question.
SCENARIO(kills_askers) {
    pid_t children[VICTIMS];
    start_askers(question_named(arguments[0]), children, VICTIMS);
    for (int i = 0; i < VICTIMS; i++)
        kill_child(children[i]);
    pause_at("killed");
    survive();
}

// Arguments: a question. The test kills vramprof at "asking".
SCENARIO(awaits_askers) {
    pid_t children[3];
    start_askers(question_named(arguments[0]), children, COUNT(children));
    pause_at("asking");
    for (size_t i = 0; i < COUNT(children); i++)
        await_child(children[i]);
    survive();
    puts("finished");
}

static void churn_until_killed(int ready) {
    use_primary(0);
    churn(4 * KIB);
    signal_on(ready);
    for (;;)
        churn(4 * KIB);
}

// Arguments: a count. A sibling allocates from start to end, while that many are killed wherever
// they happen to be.
SCENARIO(kills_writers) {
    int ready[2], step[2], victims = atoi(arguments[0]);
    CHECK(pipe(ready) || pipe(step));
    pid_t sibling = fork();
    if (sibling == 0) {
        for (int i = 0; i < victims; i++) {
            await_signal(step[0]);
            survive();
        }
        return;
    }
    for (int i = 0; i < victims; i++) {
        pid_t child = fork();
        if (child == 0)
            churn_until_killed(ready[1]);
        await_signal(ready[0]);
        signal_on(step[1]);
        usleep(i);
        kill_child(child);
    }
    await_child(sibling);
    exit(0);
}

int main(int argc, char **argv) {
    static const struct scenario table[] = {ROW(kills_askers), ROW(awaits_askers),
                                            ROW(kills_writers)};
    (void)argc;
    return run_scenario(table, COUNT(table), argv);
}
