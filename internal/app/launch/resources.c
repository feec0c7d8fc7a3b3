// Nothing here may call malloc, because it runs when memory has run out.
#define _GNU_SOURCE
#include "resources.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define NO_LIMIT UINT64_MAX
#define MIB (1 << 20)

static uint64_t soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : NO_LIMIT;
}

void raise_soft_limit(int resource) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

static size_t thread_stack_size = 8 * MIB;

int __real_pthread_attr_init(pthread_attr_t *);

// glibc would give each thread a stack of the size that `ulimit -s` has, however small or large.
// The linker sends Go's calls here. Only C code runs on these stacks.
int __wrap_pthread_attr_init(pthread_attr_t *attributes) {
    int error = __real_pthread_attr_init(attributes);
    return error ? error : pthread_attr_setstacksize(attributes, thread_stack_size);
}

// glibc 2.17 does not have this function.
__attribute__((weak)) int pthread_setattr_default_np(const pthread_attr_t *);

void fit_into_limits(void) {
    raise_soft_limit(RLIMIT_AS);
    raise_soft_limit(RLIMIT_DATA);
    raise_soft_limit(RLIMIT_CPU);
    // glibc would reserve 64 MiB for each thread that calls malloc, up to eight for each core.
    mallopt(M_ARENA_MAX, 1);
    if (memory_left() != NO_LIMIT)
        thread_stack_size = MIB;
    // The threads of shared libraries, such as NVML, get the same size.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (pthread_setattr_default_np)
        pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

// The text is empty if the file cannot be read.
static void read_text(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[length < 0 ? 0 : length] = 0;
    if (fd >= 0)
        close(fd);
}

// Returns the lowest pids.max of a control group and of those above it.
static uint64_t lowest_pids_max(const char *mount, char *group) {
    uint64_t lowest = NO_LIMIT;
    for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
        *end = 0;
        char path[PATH_MAX], text[32];
        snprintf(path, sizeof path, "%s%s/pids.max", mount, group);
        read_text(path, text, sizeof text);
        uint64_t most = strtoull(text, NULL, 10); // "max" gives 0
        if (most > 0 && most < lowest)
            lowest = most;
    }
    return lowest;
}

static uint64_t cgroup_limit(void) {
    char groups[4096], *rest;
    read_text("/proc/self/cgroup", groups, sizeof groups);
    char *unified = NULL;
    for (char *line = strtok_r(groups, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controller = strstr(line, ":pids:");
        if (controller)
            return lowest_pids_max("/sys/fs/cgroup/pids", controller + strlen(":pids:"));
        if (strncmp(line, "0::", 3) == 0)
            unified = line + 3;
    }
    return unified ? lowest_pids_max("/sys/fs/cgroup", unified) : NO_LIMIT;
}

// `ulimit -u` does not apply to root, but it does apply to the root of a user namespace.
static int is_real_root(void) {
    char map[256];
    unsigned inside, outside;
    read_text("/proc/self/uid_map", map, sizeof map);
    return getuid() == 0 && (sscanf(map, "%u %u", &inside, &outside) != 2 || outside == 0);
}

struct limit task_limit(void) {
    struct limit user = {is_real_root() ? NO_LIMIT : soft_limit(RLIMIT_NPROC), "ulimit -u"};
    struct limit group = {cgroup_limit(), "the control group's pids.max"};
    return group.most < user.most ? group : user;
}

int most_cpus(void) {
    // Eight are plenty for a profiler. Under a low limit, our threads should be a small part of it.
    uint64_t cpus = task_limit().most / 64;
    return cpus < 2 ? 2 : cpus > 8 ? 8 : cpus;
}

// Returns the limit on memory that has the least room left.
static struct limit memory_limit(uint64_t *left) {
    struct limit limits[] = {{soft_limit(RLIMIT_AS), "ulimit -v"},
                             {soft_limit(RLIMIT_DATA), "ulimit -d"}};
    struct limit tightest = {NO_LIMIT, NULL};
    *left = NO_LIMIT;
    if (limits[0].most == NO_LIMIT && limits[1].most == NO_LIMIT)
        return tightest;
    char text[128];
    unsigned long pages[2] = {0, 0};
    read_text("/proc/self/statm", text, sizeof text);
    sscanf(text, "%lu %*u %*u %*u %*u %lu", &pages[0], &pages[1]);
    for (int i = 0; i < 2; i++) {
        uint64_t used = pages[i] * getpagesize();
        uint64_t room = limits[i].most > used ? limits[i].most - used : 0;
        if (limits[i].most != NO_LIMIT && room < *left) {
            *left = room;
            tightest = limits[i];
        }
    }
    return tightest;
}

uint64_t memory_left(void) {
    uint64_t left;
    memory_limit(&left);
    return left;
}

const char *limit_on_tasks(void) {
    static char explanation[200];
    struct limit limit = task_limit();
    if (limit.most == NO_LIMIT)
        return "no more threads can start; check kernel.threads-max "
               "and kernel.pid_max";
    snprintf(explanation, sizeof explanation,
             "no more threads can start, because %s is %lu; raise it, since vramprof needs 16 or "
             "more beside the command's",
             limit.name, limit.most);
    return explanation;
}

const char *limit_on_memory(void) {
    static char explanation[200];
    uint64_t left;
    struct limit limit = memory_limit(&left);
    if (limit.most == NO_LIMIT)
        return "the profiler is out of memory; check vm.overcommit_memory and "
               "vm.max_map_count";
    snprintf(explanation, sizeof explanation,
             "the profiler is out of memory, because %s is %lu (KiB); raise it", limit.name,
             limit.most / 1024);
    return explanation;
}

const char *limit_on_stack(void) {
    return soft_limit(RLIMIT_STACK) < 32 << 10
               ? "the stack is too small; raise ulimit -s to 32 or more"
               : NULL;
}
