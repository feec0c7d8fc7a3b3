// This is C because it also runs in processes that have no Go runtime; see waiter.c.
#define _GNU_SOURCE
#include "relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "child.h"
#include "job.h"

// Two signals this many milliseconds apart, or less, count as the same signal.
#define SAME_SIGNAL_MS 100

static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
#define RELAYED (sizeof relayed / sizeof *relayed)

// Each byte in this pipe is a signal's number, or 0 for relay_wake.
static int arrivals[2] = {-1, -1};
static _Atomic bool woken;
static _Atomic pid_t fallback;
static _Atomic int64_t interrupted_at;

static pid_t witness;
static int witness_input = -1;
static int64_t witnessed_at[NSIG];

// A signal is held back until it is clear whether the witness got it too. Copies that arrive
// meanwhile are merged, as the kernel merges pending signals. For example, the timeout command
// signals its child and then its whole group.
static struct held {
    pid_t to; // 0 if none is held
    int64_t arrived_at;
} held[NSIG];

// The result is far enough from 0 that 0 can mean "never".
static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (time.tv_sec + 1) * 1000 + time.tv_nsec / 1000000;
}

static pid_t recipient(void) {
    pid_t command = job_running();
    return command ? command : fallback;
}

bool relay_is_elsewhere(void) {
    return job_is_shared() && getpid() != 1;
}

static bool is_for_us_alone(int number, const siginfo_t *info, pid_t to) {
    // The terminal signals the whole process group, so the command has its own copy. The exception
    // is SIGHUP, which goes only to the session leader.
    if (info->si_code == SI_KERNEL)
        return number == SIGHUP && getsid(0) == getpid();
    // Without vramprof the command would be PID 1 itself, so it gets the signals that it sends
    // there.
    return info->si_pid != to || getpid() == 1;
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    int saved_errno = errno;
    pid_t to = recipient();
    char byte = number;
    if ((number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
        !was_ignored(number))
        job->asked_to_end = true;
    if (!to && number == SIGINT && !was_ignored(SIGINT))
        interrupted_at = now();
    if (to && is_for_us_alone(number, info, to)) {
        if (relay_is_elsewhere())
            kill(1, number);
        else if (write(arrivals[1], &byte, 1) != 1)
            kill(to, number);
    }
    errno = saved_errno;
}

static sigset_t relayed_set(void) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < RELAYED; i++)
        sigaddset(&set, relayed[i]);
    return set;
}

// If the witness cannot be started, all signals are passed on.
static void start_witness(void) {
    // However vramprof ends, this pipe closes and cat exits.
    int input[2];
    if (pipe2(input, O_CLOEXEC) != 0)
        return;
    // If Ctrl-Z stopped it before its exec, our thread could not stop, and the shell would wait.
    sigset_t stops, fatal = relayed_set();
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &stops);
    posix_spawnattr_setsigdefault(&attributes, &fatal);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    char *argv[] = {"/bin/cat", NULL};
    if (posix_spawn(&witness, argv[0], &files, &attributes, argv, environ) == 0) {
        witness_input = input[1];
        prlimit(witness, RLIMIT_CORE, &(struct rlimit){0, 0}, NULL);
    } else {
        witness = 0;
        close(input[1]);
    }
    close(input[0]);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
}

// Returns whether a signal ended the witness.
static bool forget_witness(int wait_status) {
    close(witness_input);
    witness_input = -1;
    witness = 0;
    if (wait_status < 0 || !WIFSIGNALED(wait_status))
        return false;
    witnessed_at[WTERMSIG(wait_status)] = now();
    return true;
}

void relay_note_exit(pid_t pid, int wait_status) {
    if (pid == witness && forget_witness(wait_status))
        start_witness();
}

void relay_open(void) {
    if (!relay_is_elsewhere() && pipe2(arrivals, O_CLOEXEC | O_NONBLOCK) == 0)
        start_witness();
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    for (size_t i = 0; i < RELAYED; i++)
        sigaction(relayed[i], &action, NULL);
}

void relay_set_fallback(pid_t pid) {
    fallback = pid;
}

static void hold_arrivals(void) {
    for (unsigned char number; read(arrivals[0], &number, 1) == 1;)
        if (number && !held[number].to)
            held[number] = (struct held){recipient(), now()};
}

static void release(int number) {
    struct held signal = held[number];
    held[number].to = 0;
    if (signal.to != job_running() && signal.to != fallback)
        return; // it has ended, and its PID may have been reused
    // A command in a process group of its own did not get the signal that was sent to ours.
    if (signal.arrived_at - witnessed_at[number] >= SAME_SIGNAL_MS ||
        getpgid(signal.to) != getpgrp())
        kill(signal.to, number);
}

// Returns the milliseconds until the next signal is due, or -1.
static int release_due(void) {
    for (;;) {
        int first = 0;
        for (int number = 1; number < NSIG; number++)
            if (held[number].to && (!first || held[number].arrived_at < held[first].arrived_at))
                first = number;
        if (!first)
            return -1;
        int64_t left = held[first].arrived_at + SAME_SIGNAL_MS - now();
        if (left > 0)
            return left;
        release(first);
    }
}

void relay_serve(void) {
    for (int timeout = 0; !woken; timeout = release_due()) {
        // The witness's input reports an error when the witness has ended.
        struct pollfd events[] = {{.fd = arrivals[0], .events = POLLIN}, {.fd = witness_input}};
        if (poll(events, 2, arrivals[0] < 0 ? SAME_SIGNAL_MS : timeout) > 0 && events[1].revents)
            relay_note_exit(witness, job_reap(witness));
        hold_arrivals();
    }
    woken = false;
}

void relay_wake(void) {
    int saved_errno = errno;
    woken = true;
    // A pipe that is full wakes the reader too.
    if (write(arrivals[1], "", 1) != 1)
        errno = saved_errno;
}

void relay_close(void) {
    if (witness) {
        kill(witness, SIGKILL);
        forget_witness(job_reap(witness));
    }
}

bool relay_interrupted_late(void) {
    // Our handler may run late for a Ctrl-C that the command has dealt with.
    return !relay_is_elsewhere() && interrupted_at - witnessed_at[SIGINT] >= SAME_SIGNAL_MS;
}
