// A library that looks like an interpreter from outside. The defaults are those of 3.12.
#ifndef VERSION
#define VERSION 0x030c01f0
#endif
#ifndef CODE_SIZE
#define CODE_SIZE 192
#endif

#if VERSION
const unsigned long Py_Version = VERSION;
#endif
#ifdef EXTRA
void EXTRA(void) {}
#endif
long _PyRuntime[128] = {1};
long PyCode_Type[64] = {[4] = CODE_SIZE};

void common(void);
__attribute__((cold)) void rare(void);

void PyEval_EvalCode(void) {
    common();
    common();
}

void _PyEval_EvalFrameDefault(int unusual) {
    common();
    if (unusual)
        rare();
    common();
    common();
}
