#define _GNU_SOURCE
#include "waiter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "job.h"
#include "relay.h"
#include "resources.h"

#define WAITER_ARGUMENT "waiting-for-command"
// Go keeps this signal unblocked in its threads.
#define HAND_OVER SIGABRT
#define KEEPS_RUNNING "the command runs on without profiling, and the results end here"

// Unlike fprintf, this needs no memory and no lock.
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    char line[512] = "vramprof: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    strcat(line, "\n");
    if (write(STDERR_FILENO, line, strlen(line)) < 0)
        return;
}

static _Noreturn void end_like(int wait_status) {
    if (is_interrupt(wait_status))
        die_of_interrupt();
    _exit(shell_status(wait_status));
}

static void on_child(int number) {
    (void)number;
    relay_wake();
}

static void after_profiler(int wait_status) {
    relay_set_fallback(0);
    if (job->result >= 0)
        _exit(job->result);
    if (!job_running() && job_ending() < 0)
        _exit(WIFSIGNALED(wait_status) ? shell_status(wait_status) : STATUS_OWN_FAILURE);
    const char *outcome = job_running() ? KEEPS_RUNNING : "the results may be incomplete";
    if (WIFSIGNALED(wait_status))
        say("warning: signal %d ended the profiler; %s", WTERMSIG(wait_status), outcome);
    else if (WEXITSTATUS(wait_status) != STATUS_OWN_FAILURE) // then it printed why
        say("warning: the profiler crashed; %s", outcome);
}

// All signals must be blocked. The profiler is 0 if there is none.
static _Noreturn void wait_for_job(pid_t profiler) {
    // The relay's pipes must not take the place of a closed standard stream.
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, on_child);
    relay_set_fallback(profiler);
    relay_open();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (;; relay_serve()) {
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
            relay_note_exit(pid, status);
            if (pid == job_running()) {
                job->ending = status;
            } else if (pid == profiler) {
                profiler = 0;
                after_profiler(status);
            }
        }
        if (!profiler && !job_running()) {
            relay_close();
            end_like(job_ending());
        }
    }
}

void become_init(void) {
    sigset_t previous = block_signals();
    // If SIGCHLD were ignored, the kernel would discard the profiler's exit status.
    signal(SIGCHLD, SIG_DFL);
    pid_t profiler = job_share() ? fork() : -1;
    if (profiler > 0)
        wait_for_job(profiler);
    if (profiler < 0)
        stop_profiling(limit_on_tasks());
    sigprocmask(SIG_SETMASK, &previous, NULL);
}

static char command_pid[16];

// An exec ends the other threads and frees their memory, but the command stays our child.
static _Noreturn void become_waiter(int number) {
    (void)number;
    execl("/proc/self/exe", "vramprof", WAITER_ARGUMENT, command_pid, NULL);
    say("cannot wait for the command: %s", strerror(errno));
    _exit(STATUS_OWN_FAILURE);
}

void stop_profiling(const char *cause) {
    static atomic_flag stopping = ATOMIC_FLAG_INIT;
    block_signals();
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, HAND_OVER);
    while (atomic_flag_test_and_set(&stopping))
        sigsuspend(&others);
    job_may_reap = false;
    pid_t command = job_running();
    if (!command && job_ending() < 0) {
        say("%s", cause);
        _exit(STATUS_OWN_FAILURE);
    }
    say("warning: %s; %s", cause, command ? KEEPS_RUNNING : "the results may be incomplete");
    if (job_is_shared())
        _exit(STATUS_OWN_FAILURE); // the init waits
    if (!command)
        end_like(job_ending());
    snprintf(command_pid, sizeof command_pid, "%d", command);
    // Only the thread that execs survives, and it must be the command's parent. If another thread
    // did, it might keep a process in a ptrace stop forever, or trigger the command's
    // PR_SET_PDEATHSIG.
    if (syscall(SYS_gettid) != job_parent_thread) {
        struct sigaction action = {.sa_handler = become_waiter, .sa_flags = SA_ONSTACK};
        sigfillset(&action.sa_mask);
        sigaction(HAND_OVER, &action, NULL);
        syscall(SYS_tgkill, getpid(), job_parent_thread, HAND_OVER);
        sleep(5); // the exec ends this thread
    }
    become_waiter(0);
}

void resume_waiting(int argc, char **argv) {
    siginfo_t info;
    if (argc != 3 || strcmp(argv[1], WAITER_ARGUMENT) != 0 ||
        waitid(P_PID, atoi(argv[2]), &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return;
    prctl(PR_SET_NAME, "vramprof");
    job_start(atoi(argv[2]));
    wait_for_job(0);
}
