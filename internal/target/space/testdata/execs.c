// This program has one thread, and replaces itself with itself until it is killed.
#include <unistd.h>

int main(int argc __attribute__((unused)), char **argv) {
    return execv(argv[0], argv);
}
