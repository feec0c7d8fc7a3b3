// A waiter is a vramprof that never starts Go's runtime. It reaps children and passes signals on,
// so that the job and its exit status do not depend on the profiler.
#ifndef VRAMPROF_WAITER_H
#define VRAMPROF_WAITER_H

// Makes this process the init of its PID namespace. It returns in a child, which is the profiler.
void become_init(void);

// Ends the profiler, from any thread and in any state. If the command is running, this process
// continues as a waiter.
_Noreturn void stop_profiling(const char *cause);
// Returns unless these are the arguments with which stop_profiling starts a waiter.
void resume_waiting(int argc, char **argv);

#endif
