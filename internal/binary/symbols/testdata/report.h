/* The fixtures print addresses in themselves, each with the frames that it should have. */

struct site {
    const char *function, *file;
    int line;
    const struct site *inlined_in;
};

#ifdef __cplusplus
extern "C"
#endif
    void
    report(const struct site *site);

#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))

/* Use this on the first line of a function's body, so that the test knows where it starts. */
#define CALL(callee, function, inlined_in)                                                         \
    const struct site here = {function, __FILE__, __LINE__, inlined_in};                           \
    callee(&here);                                                                                 \
    __asm__ volatile("" : : "r"(&here) : "memory")

static INLINE void in_header(const struct site *outer) {
    CALL(report, "in_header", outer);
}
