// Compiled to a relocatable object with the symbols that Julia would give it.

void callee(void);

static inline __attribute__((always_inline)) void layer(void) {
    callee();
}

void julia_train_42(void) {
    layer();
}

void jfptr_train_43(void) {
    callee();
}

void foreign(void) {
    callee();
}
