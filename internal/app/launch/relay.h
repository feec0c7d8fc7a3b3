// The relay passes a signal on to the command only if the signal was sent to vramprof alone. A
// scheduler signals a whole process group or job, and many programs quit without saving when they
// get a second SIGTERM. A signal does not say who else received it. So the relay starts a
// "witness", a cat process in the same group. If the witness dies, the command got the signal too.
#ifndef VRAMPROF_RELAY_H
#define VRAMPROF_RELAY_H

#include <stdbool.h>
#include <sys/types.h>

// Reports whether this is the profiler under our own PID 1, which then does the relaying.
bool relay_is_elsewhere(void);
// Starts to catch signals.
void relay_open(void);
// Names the process that gets the signals while no command runs. With 0, they are dropped.
void relay_set_fallback(pid_t pid);
// Passes signals on until relay_wake is called.
void relay_serve(void);
// May be called from a signal handler.
void relay_wake(void);
// Must be called after reaping any child, because that child may be the witness.
void relay_note_exit(pid_t pid, int wait_status);
void relay_close(void);
// Reports whether a SIGINT came after the command had ended.
bool relay_interrupted_late(void);

#endif
