#include "report.h"

#include <stdio.h>

extern char __executable_start[];

OUTLINE void report(const struct site *site) {
    printf("%td", (char *)__builtin_return_address(0) - 1 - __executable_start);
    for (; site; site = site->inlined_in)
        printf("|%s@%s@%d", site->function, site->file, site->line);
    printf("\n");
}

/* Link-time optimisation inlines this into another unit. */
#ifdef LTO
INLINE
#endif
void other_unit(const struct site *outer) {
    CALL(report, "other_unit", outer);
}
#ifdef LTO
extern void other_unit(const struct site *outer);
#endif
