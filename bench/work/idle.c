// Keeps one block from each of some stacks, and then does nothing until its input ends.
// Argument: stacks.
#define main main_of_hoard
#include "hoard.c"
#undef main

int main(int argc, char **argv) {
    char byte;
    if (argc != 2)
        return 2;
    hoard(0, atol(argv[1]), atol(argv[1]));
    return write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 0;
}
