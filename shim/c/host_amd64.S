// The quick tests of host memory's hot functions, in the order of enum quick_test. The registers
// are as at hook_entry. None of these functions takes an argument in rax or r10.

#define QUICK_TEST_BYTES 64
#define FILTER_BITS 16 // this and the next are as in samples.c
#define GROUP_BITS 4
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

    .macro count_down size
    mov bytes_to_sample@gottpoff(%rip), %rax
    sub \size, %fs:(%rax)
    jb hook_entry
    jmp *%r11
    .balign QUICK_TEST_BYTES
    .endm

    // Compares with zero the count for the address that is freed.
    .macro look_up counts, bits:vararg
    movabs $GOLDEN_RATIO, %rax
    imul %rdi, %rax
    shr $(64 - (\bits)), %rax
    lea \counts(%rip), %r10
    cmpb $0, (%r10, %rax)
    .endm

    .text
    .globl quick_tests, return_first_argument, call_on_stack
    .hidden quick_tests, return_first_argument, call_on_stack
    .balign QUICK_TEST_BYTES
    .type quick_tests, @function
quick_tests:
    .cfi_startproc
    count_down %rdi
    count_down %rsi
    mov %edx, %r10d
    count_down %r10

    look_up samples_in_group, FILTER_BITS - GROUP_BITS
    jne 1f
    jmp *%r11
1:  look_up samples_in_bucket, FILTER_BITS
    jne hook_entry
    jmp *%r11

// It takes the place of a function whose result the shim already has.
return_first_argument:
    mov %rdi, %rax
    ret
    .cfi_endproc
    .size quick_tests, . - quick_tests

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
