# Functions to patch. Each takes one number and returns another.

    .macro function name
    .p2align 4
    .type \name, @function
\name:
    .endm

    .macro end name
    .size \name, . - \name
    .endm

    .text

    function frame_first
    push %rbp
    mov %rsp, %rbp
    push %r12
    sub $8, %rsp
    cmpq $2, mark(%rip)
    {disp32} je 1f
    lea 100(%rdi), %rax
    leave
    ret
1:  mov $4, %eax
    leave
    ret
    end frame_first

    function check_first
    cmpl $0x321cba00, mark(%rip)
    je 1f
    push %rbp
    mov %rsp, %rbp
    sub $16, %rsp
    lea 200(%rdi), %rax
    leave
    ret
1:  mov $4, %eax
    ret
    end check_first

    function endbr_first
    endbr64
    push %r15
    mov %rdi, %r15
    imul $3, %r15, %r15
    add mark(%rip), %r15
    mov %r15, %rax
    pop %r15
    ret
    end endbr_first

    function endbr_without_push
    endbr64
    sub $24, %rsp
    mov %rdi, 8(%rsp)
    addq $5, 8(%rsp)
    mov 8(%rsp), %rax
    add $24, %rsp
    ret
    end endbr_without_push

    function subtract_first
    sub $0x1008, %rsp
    mov %rdi, (%rsp)
    notq (%rsp)
    mov (%rsp), %rax
    add $0x1008, %rsp
    ret
    end subtract_first

    function load_first
    mov mark(%rip), %rax
    lea mark(%rip), %rcx
    add (%rcx), %rax
    add %rdi, %rax
    ret
    end load_first

    function test_first
    test %rdi, %rdi
    jne 1f
    mov $11, %eax
    .nops 12
    ret
1:  mov $22, %eax
    ret
    end test_first

    function short_branches
    push %rbx
    cmp $1, %rdi
    jb 1f
    je 2f
    jmp 3f
    .nops 8
1:  mov $10, %eax
    pop %rbx
    ret
2:  mov $20, %eax
    pop %rbx
    ret
3:  mov $30, %eax
    pop %rbx
    ret
    end short_branches

    function immediate_after_distance
    push %rbx
    movl $77, scratch(%rip)
    add %edi, scratch(%rip)
    mov scratch(%rip), %eax
    pop %rbx
    ret
    end immediate_after_distance

    function tail_call
    push %rbx
    add $7, %rdi
    pop %rbx
    jmp helper
    end tail_call

    function tail_call_through_table
    xor %eax, %eax
    jmp *table(%rip)
    end tail_call_through_table

    function early_call
    push %rbx
    mov %rdi, %rbx
    inc %rdi
    call helper
    add %rbx, %rax
    pop %rbx
    ret
    end early_call

    function early_loop
    push %rbx
    mov $1, %eax
    inc %edi
1:  add %rax, %rax
    dec %edi
    jnz 1b
    .nops 8
    pop %rbx
    ret
    end early_loop

    function vector_body
    push %rbx
    lea 1(%rdi), %rax
    .nops 16
    pop %rbx
    ret
    vpxor %ymm0, %ymm0, %ymm0
    ret
    end vector_body

# These must be refused.

    function changes_argument_first
    add $1, %rdi
    .nops 24
    ret
    end changes_argument_first

    function moves_into_argument_first
    mov %rsi, %rdi
    .nops 24
    ret
    end moves_into_argument_first

    function stores_first
    mov %rax, (%rdi)
    .nops 24
    ret
    end stores_first

    function subtracts_register_first
    sub %rax, %rsp
    .nops 24
    ret
    end subtracts_register_first

    function pushes_half_word
    pushw %ax
    .nops 24
    ret
    end pushes_half_word

    function only_jumps
    jmp helper
    .nops 24
    end only_jumps

    function too_short
    xor %eax, %eax
    ret
    end too_short

    function calls_at_once
    push %rbx
    call helper
    .nops 24
    ret
    end calls_at_once

    function branches_on_rcx
    push %rbx
    jrcxz 1f
    .nops 24
1:  ret
    end branches_on_rcx

    function loops_at_once
    push %rbx
    nop
1:  dec %rdi
    .nops 24
    jnz 1b
    ret
    end loops_at_once

    function loops_after_vector_code
    push %rbx
    nop
1:  dec %rdi
    .nops 24
    vpternlogd $0x96, %zmm1, %zmm2, %zmm3
    jnz 1b
    ret
    end loops_after_vector_code

    function vector_at_once
    push %rbx
    vpxor %ymm0, %ymm0, %ymm0
    .nops 24
    ret
    end vector_at_once

# What the functions and the test use.

helper:
    lea (%rdi, %rdi, 8), %rax
    ret

# Stands in for the shim. It notes the hook's number, and what it takes for the return address.
    .globl call_function, returned
    function entry
    mov -4(%r11), %eax
    add %rax, hook_sum(%rip)
    mov (%rsp), %rax
    mov %rax, seen_return(%rip)
    jmp *%r11
    end entry

call_function:
    push %rbx
    call *%rsi
returned:
    pop %rbx
    ret

    function stub
    .fill 128, 1, 0xcc
    end stub

    .data
table:
    .quad helper
scratch:
    .long 0

    .section .note.GNU-stack, "", @progbits
