// The driver's exports. Tools patch and probe their first bytes, so they are written out in the
// shapes that NVIDIA's have, and no compiler has a say.
#include "common/stubs.inc"
#include "driver/shutdown.h"

#define DEINITIALIZED 4

.macro call_through_table name, implementation, words
    .pushsection .data
    .p2align 3
.Lslot_\name:
    .quad \implementation
    .popsection
    forward_stack_arguments \words
    call *.Lslot_\name(%rip)
.endm

// Driver 575: the frame comes first, then the shutdown check with a 32-bit branch.
.macro FRAME_FIRST name, implementation, words
    push_frame
    push %r12
    .cfi_offset %r12, -24
    sub $8, %rsp
    cmpl $SHUT_DOWN, shutdown_mark(%rip)
    {disp32} je 2f
    call_through_table \name, \implementation, \words
    mov %eax, %r12d
1:  mov %r12d, %eax
    mov -8(%rbp), %r12
    leave_and_return
2:  mov $DEINITIALIZED, %r12d
    jmp 1b
.endm

// Driver 595: the check comes first, with an 8-bit branch, and errors leave by a path of their own.
.macro CHECK_FIRST name, implementation, words
    cmpl $SHUT_DOWN, shutdown_mark(%rip)
    je 2f
    push_frame
    sub $16, %rsp
    call_through_table \name, \implementation, \words
    test %eax, %eax
    jne 1f
    leave_and_return
1:  mov %eax, -4(%rbp)
    leave_and_return
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
2:  mov $DEINITIALIZED, %eax
    ret
.endm

// A build with indirect branch tracking.
.macro ENDBR_FIRST name, implementation, words
    endbr64
    FRAME_FIRST \name, \implementation, \words
.endm

.macro export name, shape, implementation, words
    begin_function \name
#ifdef EVERY_SHAPE
    EVERY_SHAPE \name, \implementation, \words
#else
    \shape \name, \implementation, \words
#endif
    end_function \name
.endm

#define EXPORT(name, suffix, since, shape, words, implementation) \
    export name##suffix, shape, implementation, words
#include "driver/exports.def"
