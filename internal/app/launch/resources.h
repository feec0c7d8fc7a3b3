// vramprof runs under the limits that were meant for the command.
#ifndef VRAMPROF_RESOURCES_H
#define VRAMPROF_RESOURCES_H

#include <stdint.h>

// Reduces what vramprof needs, and raises its own soft limits on memory and CPU time.
void fit_into_limits(void);
// Raises the soft limit of a resource to the hard one.
void raise_soft_limit(int resource);

// A limit, which is UINT64_MAX if there is none.
struct limit {
    uint64_t most;
    const char *name;
};

// Returns the lower of the limits on the number of processes and threads.
struct limit task_limit(void);
// Returns the most CPUs that Go's runtime should use.
int most_cpus(void);
// Returns how many more bytes we may map, or UINT64_MAX.
uint64_t memory_left(void);

// These return a message that says which limit has been reached.
const char *limit_on_tasks(void);
const char *limit_on_memory(void);
// Returns NULL if the main thread has enough stack.
const char *limit_on_stack(void);

#endif
