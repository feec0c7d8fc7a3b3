/* Symbols whose names overlap, so that the linker shares their strings. */

extern int gpu_imported(void);

const char gpu_banner[] = "banner";
const char *const gpu_pointer = gpu_banner;
char gpu_zeros[1 << 16];

__attribute__((used)) static int gpu_local(void) {
    return 1;
}

int gpu_alloc(void) {
    return gpu_imported();
}

int alloc(void) {
    return 2;
}

int versioned(void) {
    return 3;
}
__asm__(".symver versioned, old_api@gpu_1");
