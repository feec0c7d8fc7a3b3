// Calls the function at an address with several arguments, and says what the hook saw.
#include <stdio.h>
#include <stdlib.h>

long mark, hook_sum;
const char *seen_return;
extern const char returned[];
long call_function(long argument, long function);

int main(int argc, char **argv) {
    for (mark = 0; mark < 3; mark++)
        for (long argument = 0; argument < 3; argument++)
            printf("%ld ", call_function(argument, atol(argv[argc - 1])));
    printf("\n%ld %d\n", hook_sum, seen_return == returned);
    return 0;
}
