// This is C because the command must start with the signal dispositions, signal mask and limits
// that vramprof was given, and those change before any Go code runs.
#define _GNU_SOURCE
#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t initially_ignored, initial_mask;
// Go raises the first of these limits, and vramprof raises the others.
static const int raised[] = {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU, RLIMIT_NPROC};
#define RAISED (sizeof raised / sizeof *raised)
static struct rlimit initial_limits[RAISED];
// Go opens /dev/null in place of a standard stream that is closed.
static int initially_closed[3];

void remember_initial_state(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&initially_ignored, number);
    }
    sigprocmask(SIG_SETMASK, NULL, &initial_mask);
    for (size_t i = 0; i < RAISED; i++)
        getrlimit(raised[i], &initial_limits[i]);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        initially_closed[fd] = fcntl(fd, F_GETFD) < 0;
}

bool was_ignored(int number) {
    return sigismember(&initially_ignored, number);
}

bool was_closed(int fd) {
    return initially_closed[fd];
}

static void restore_initial_state(void) {
    for (int number = 1; number < NSIG; number++)
        signal(number, was_ignored(number) ? SIG_IGN : SIG_DFL);
    for (size_t i = 0; i < RAISED; i++)
        setrlimit(raised[i], &initial_limits[i]);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (initially_closed[fd])
            close(fd);
    sigprocmask(SIG_SETMASK, &initial_mask, NULL);
}

static int change_user(const struct spawn *spawn) {
    return syscall(SYS_setgroups, spawn->group_count, spawn->groups) ||
           syscall(SYS_setgid, spawn->gid) || syscall(SYS_setuid, spawn->uid);
}

static void run_child(const struct spawn *spawn) {
    char go;
    close(spawn->parent_end);
    if (read(spawn->child_end, &go, 1) != 1)
        return;
    restore_initial_state();
    if (!spawn->change_user || !change_user(spawn)) {
        execve(spawn->path, spawn->argv, spawn->envp);
        if (errno == ENOEXEC && spawn->shell_argv)
            execve(spawn->shell_argv[0], spawn->shell_argv, spawn->envp);
    }
    int error = errno;
    if (write(spawn->child_end, &error, sizeof error) < 0)
        return;
}

sigset_t block_signals(void) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    return previous;
}

pid_t fork_waiting_child(const struct spawn *spawn) {
    // Go's handlers must not run in the child.
    sigset_t previous = block_signals();
    pid_t pid = fork();
    if (pid == 0) {
        run_child(spawn);
        _exit(125);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return pid;
}

int try_ptrace(void) {
    int ends[2];
    if (pipe(ends) != 0)
        return 0;
    pid_t pid = fork_waiting_child(&(struct spawn){.child_end = ends[0], .parent_end = ends[1]});
    int error = pid > 0 && ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0 ? errno : 0;
    close(ends[0]);
    close(ends[1]);
    if (pid > 0 && error == 0)
        kill(pid, SIGKILL); // if somebody stopped it, it would not see the pipe close
    for (int status; pid > 0 && waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);)
        continue;
    return error;
}

void suspend_self(void) {
    if (was_ignored(SIGTSTP))
        return;
    struct sigaction stop = {.sa_handler = SIG_DFL}, previous;
    sigaction(SIGTSTP, &stop, &previous);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &previous, NULL);
}
