#define _GNU_SOURCE
#include "job.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct job own = {.ending = -1, .result = -1};
struct job *job = &own;

_Atomic bool job_may_reap = true;
_Atomic pid_t job_parent_thread;

bool job_share(void) {
    struct job *shared =
        mmap(NULL, sizeof own, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    *shared = own;
    job = shared;
    return true;
}

bool job_is_shared(void) {
    return job != &own;
}

void job_start(pid_t command) {
    job_parent_thread = syscall(SYS_gettid);
    job->command = command;
}

pid_t job_running(void) {
    return job->ending < 0 ? job->command : 0;
}

int job_ending(void) {
    return job->ending;
}

int job_reap(pid_t child) {
    siginfo_t info;
    while (waitid(P_PID, child, &info, WEXITED | WNOWAIT) != 0)
        if (errno != EINTR)
            return -1;
    int status =
        info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : W_EXITCODE(0, info.si_status);
    if (info.si_code == CLD_DUMPED)
        status |= WCOREFLAG;
    if (child == job->command)
        job->ending = status;
    if (job_may_reap)
        waitpid(child, NULL, 0);
    return status;
}

bool job_asked_to_end(void) {
    return job->asked_to_end;
}

void job_finish(int exit_status) {
    job->result = exit_status;
}

int shell_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

bool is_interrupt(int wait_status) {
    return wait_status >= 0 && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT;
}

void die_of_interrupt(void) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    signal(SIGINT, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
    raise(SIGINT);
}
