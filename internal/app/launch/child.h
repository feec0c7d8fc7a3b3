#ifndef VRAMPROF_CHILD_H
#define VRAMPROF_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct spawn {
    char *path;
    char **argv, **envp;
    char **shell_argv; // for a script without a #! line

    int change_user;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;

    // The child execs when a byte arrives on its end, and sends back errno if that fails.
    int child_end, parent_end;
};

// Saves the signal dispositions, limits and closed streams that the command must start with.
void remember_initial_state(void);
bool was_ignored(int signal);
bool was_closed(int standard_stream);

// Blocks all signals in this thread, and returns the previous mask.
sigset_t block_signals(void);
// Returns the child's PID, or -1.
pid_t fork_waiting_child(const struct spawn *spawn);
// Returns the errno of ptrace for a new child, or 0. This is C because one thread must do it all.
int try_ptrace(void);

// Stops this process as an uncaught SIGTSTP would.
void suspend_self(void);

#endif
