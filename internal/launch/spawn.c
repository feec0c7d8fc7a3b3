// This is C because the command must start with the signal dispositions, signal mask and
// descriptor limit that vramprof was given, and the Go runtime changes them before any Go code
// runs.
#define _GNU_SOURCE
#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static sigset_t initially_ignored, initial_mask;
static struct rlimit initial_files;
// Go opens /dev/null in place of a standard stream that is closed.
static int initially_closed[3];

__attribute__((constructor)) static void remember_initial_state(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&initially_ignored, number);
    }
    sigprocmask(SIG_SETMASK, NULL, &initial_mask);
    getrlimit(RLIMIT_NOFILE, &initial_files);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        initially_closed[fd] = fcntl(fd, F_GETFD) < 0;
}

static void restore_initial_state(void) {
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&initially_ignored, number) ? SIG_IGN : SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &initial_files);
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

pid_t spawn_gated(const struct spawn *spawn) {
    // Go's handlers must not run in the child.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t pid = fork();
    if (pid == 0) {
        run_child(spawn);
        _exit(125);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return pid;
}

static volatile pid_t forward_to;
static volatile int forward_through;
static volatile sig_atomic_t asked_to_end;

int was_asked_to_end(void) { return asked_to_end; }

static void forward(int number, siginfo_t *info, void *context) {
    (void)context;
    int saved_errno = errno;
    if ((number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
        !sigismember(&initially_ignored, number))
        asked_to_end = 1;
    // The terminal signals the whole process group, so the command has its own copy. Only a
    // hang-up goes to the session's leader alone.
    int for_us_alone = info->si_code == SI_KERNEL ? number == SIGHUP && getsid(0) == getpid()
                                                  : info->si_pid != forward_to;
    char byte = number;
    if (forward_to && for_us_alone && write(forward_through, &byte, 1) != 1)
        kill(forward_to, number);
    errno = saved_errno;
}

void forward_signals(pid_t to, int through) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    struct sigaction action = {.sa_sigaction = forward,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    forward_through = through;
    forward_to = to;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
}

void suspend_self(void) {
    if (sigismember(&initially_ignored, SIGTSTP))
        return;
    struct sigaction stop = {.sa_handler = SIG_DFL}, previous;
    sigaction(SIGTSTP, &stop, &previous);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &previous, NULL);
}
