// The relay passes on the signals that were sent to vramprof alone. A scheduler signals a whole
// process group or job, and many programs take a second SIGTERM for an order to quit without
// saving. Nothing in a signal tells who else got it, so a witness stands beside the command: a
// cat, which such a signal ends.
#ifndef VRAMPROF_RELAY_H
#define VRAMPROF_RELAY_H

#include <stdbool.h>
#include <sys/types.h>

// Reports whether this is the profiler under the init, which hands its signals to that process.
bool relay_is_elsewhere(void);
// Starts to catch signals.
void relay_open(void);
// Names the process that gets the signals while no command runs. With 0, they are dropped.
void relay_set_fallback(pid_t pid);
// Passes signals on until relay_wake is called.
void relay_serve(void);
// May be called from a signal handler.
void relay_wake(void);
// Whoever reaps any child must call this, since it may be the witness.
void relay_note_exit(pid_t pid, int wait_status);
void relay_close(void);
// Reports whether a SIGINT came after the command had ended.
bool relay_interrupted_late(void);

#endif
