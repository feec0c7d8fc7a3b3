#ifndef VRAMPROF_SPAWN_H
#define VRAMPROF_SPAWN_H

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

// Returns the child's PID, or -1.
pid_t spawn_gated(const struct spawn *spawn);

// Passes signals that are sent to this process on to another: as bytes on a descriptor, or directly
// if that takes none. With 0, they are ignored.
void forward_signals(pid_t to, int through);

// Says whether SIGHUP, SIGINT, SIGQUIT or SIGTERM has come since, unless it was ignored at first.
int was_asked_to_end(void);

// Stops this process as an uncaught SIGTSTP would.
void suspend_self(void);

#endif
