// The main thread ends, and another says so and waits.
#include <pthread.h>
#include <unistd.h>

static pthread_t main_thread;

static void *outlive(void *unused) {
    if (pthread_join(main_thread, NULL) == 0 && write(STDOUT_FILENO, "\n", 1) == 1)
        pause();
    return unused;
}

int main(void) {
    pthread_t other;
    main_thread = pthread_self();
    pthread_create(&other, NULL, outlive, NULL);
    pthread_exit(NULL);
}
