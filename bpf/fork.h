#pragma once

#include <signal.h>
#include <unistd.h>

// Like fork, but the child has all signals blocked, since Go's handlers must not run in it.
static inline int fork_with_signals_blocked(void) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int pid = fork();
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return pid;
}
