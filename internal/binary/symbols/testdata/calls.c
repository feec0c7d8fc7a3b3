#include "report.h"

void other_unit(const struct site *outer);

static INLINE void middle(const struct site *outer) {
    CALL(in_header, "middle", outer);
}

static OUTLINE void hidden(void) {
    CALL(middle, "hidden", 0);
}

OUTLINE void __internal_name(void) {
    CALL(report, "exported", 0);
}
void exported(void) __attribute__((alias("__internal_name")));

/* The linker drops this, and leaves its debug records at address 0. */
void discarded(void) {
    __asm__ volatile(".skip 20000, 0x90");
}

#ifdef LTO
static OUTLINE void across_units(void) {
    CALL(other_unit, "across_units", 0);
}
#endif

int main(void) {
    hidden();
#ifdef LTO
    across_units();
#else
    exported();
    other_unit(0);
#endif
    return 0;
}
