// One thread forks and the other execs, each when told to. The first prints its ID beforehand.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { FORK_PIPE = 3, EXEC_PIPE = 4 };

static void *fork_once(void *unused) {
    char go;
    printf("%d\n", gettid());
    fflush(stdout);
    if (read(FORK_PIPE, &go, 1) == 0 && fork() == 0)
        _exit(0);
    pause();
    return unused;
}

int main(void) {
    char go;
    pthread_t thread;
    if (pthread_create(&thread, NULL, fork_once, NULL) == 0 && read(EXEC_PIPE, &go, 1) == 0)
        execlp("echo", "echo", "replaced", NULL);
    return 1;
}
