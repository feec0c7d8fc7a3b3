// The state of the command. It is used by the process that waits for the command: the profiler, or
// the waiter (see waiter.h) once the profiler has stopped.
#ifndef VRAMPROF_JOB_H
#define VRAMPROF_JOB_H

#include <stdbool.h>
#include <sys/types.h>

#define STATUS_OWN_FAILURE 125

// Go cannot access atomic fields, so it uses the functions below.
extern struct job {
    _Atomic pid_t command;
    _Atomic int ending;        // the command's wait status, or -1 if it has not ended
    _Atomic int result;        // what job_finish was given, or -1
    _Atomic bool asked_to_end; // a signal has asked vramprof to end
} *job;
// The thread that forked the command.
extern _Atomic pid_t job_parent_thread;
// Once this is false, job_reap does not reap, so that the waiter can do so after our exec.
extern _Atomic bool job_may_reap;

// Shares the state between this process and the ones that it forks.
bool job_share(void);
bool job_is_shared(void);

// Must be called on the thread that forked the command.
void job_start(pid_t command);
// Returns the command's PID from its start until its end, and otherwise 0.
pid_t job_running(void);
int job_ending(void);
bool job_asked_to_end(void);
// Waits for a child, and returns its wait status or -1. If the child is the command, the status is
// saved before the child is reaped.
int job_reap(pid_t child);
// Records that the profiler is about to exit in the normal way.
void job_finish(int exit_status);

// Returns the exit status that a shell gives for a wait status.
int shell_status(int wait_status);
bool is_interrupt(int wait_status);
// Returns only in PID 1, which cannot send itself a fatal signal.
void die_of_interrupt(void);

#endif
