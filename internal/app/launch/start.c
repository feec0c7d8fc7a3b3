// What vramprof does before Go's runtime starts. The linker sends the call of main here.
#define _GNU_SOURCE
#include <elf.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "child.h"
#include "resources.h"
#include "waiter.h"

#define CPUS_VARIABLE "GOMAXPROCS"

static int cpus_that_go_would_use(void) {
    const char *chosen = getenv(CPUS_VARIABLE);
    if (chosen && atoi(chosen) > 0)
        return atoi(chosen);
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

// Go starts a thread for every fourth core before any Go code runs, and never ends those threads.
// It reads GOMAXPROCS from the environment, which follows the arguments in memory, and it expects
// the auxiliary vector after that. So we give it a copy of all three, with our own GOMAXPROCS.
static char **arguments_for_go(int argc, char **argv) {
    static char setting[32];
    int most = most_cpus();
    snprintf(setting, sizeof setting, CPUS_VARIABLE "=%d", most);

    char **variables = argv + argc + 1, **end = variables;
    while (*end)
        end++;
    // For a binary with capabilities, glibc removes some variables, which leaves a gap.
    char **after = end;
    while (!*after)
        after++;
    Elf64_auxv_t *auxiliary = (Elf64_auxv_t *)after;
    size_t entries = 1;
    while (auxiliary[entries - 1].a_type != AT_NULL)
        entries++;

    char **copy = calloc((end - argv + 2) * sizeof *copy + entries * sizeof *auxiliary, 1);
    if (!copy)
        stop_profiling(limit_on_memory());
    char **next = mempcpy(copy, argv, (argc + 1) * sizeof *argv);
    bool to_add = cpus_that_go_would_use() > most;
    for (char **variable = variables; variable < end; variable++) {
        bool replaced = to_add && strncmp(*variable, setting, sizeof CPUS_VARIABLE) == 0;
        *next++ = replaced ? setting : *variable;
        to_add &= !replaced;
    }
    if (to_add)
        *next++ = setting;
    memcpy(next + 1, auxiliary, entries * sizeof *auxiliary);
    return copy;
}

// Flags may come before "run". A wrong match is harmless: other subcommands also work under an
// init.
static bool may_be_run(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strcasecmp(argv[i], "run") == 0)
            return true;
    return false;
}

int __real_main(int argc, char **argv);

int __wrap_main(int argc, char **argv) {
    resume_waiting(argc, argv);
    if (limit_on_stack())
        stop_profiling(limit_on_stack());
    remember_initial_state();
    if (getpid() == 1 && may_be_run(argc, argv))
        become_init();
    fit_into_limits();
    return __real_main(argc, arguments_for_go(argc, argv));
}
