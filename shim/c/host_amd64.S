// Two helpers for the hooks of host memory.

    .text
    .globl return_first_argument, call_on_stack
    .hidden return_first_argument, call_on_stack

// It takes the place of a function whose result the shim already has.
    .type return_first_argument, @function
return_first_argument:
    .cfi_startproc
    mov %rdi, %rax
    ret
    .cfi_endproc
    .size return_first_argument, . - return_first_argument

    .type call_on_stack, @function
call_on_stack:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size call_on_stack, . - call_on_stack

    .section .note.GNU-stack, "", @progbits
