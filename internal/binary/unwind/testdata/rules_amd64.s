# Each label is an address whose rule the tests know.
	.text
	.cfi_startproc
	.cfi_escape 0x12, 6, 0x7e	# def_cfa_sf rbp, -2 * -8
	.cfi_escape 0x11, 3, 0x7f	# offset_extended_sf rbx, -1 * -8
	.cfi_escape 0x05, 6, 2		# offset_extended rbp, 2 * -8
extended:	.skip 300, 0x90
	.cfi_remember_state
	.cfi_escape 0x13, 0x7c		# def_cfa_offset_sf -4 * -8
	.cfi_escape 0x06, 3		# restore_extended rbx
	.cfi_escape 0x2e, 16		# GNU_args_size
	.cfi_escape 0x2f, 6, 3		# GNU_negative_offset_extended rbp
changed:	.skip 70000, 0x90
	.cfi_restore_state
restored:	nop
	.cfi_register %rbp, %r12
	.cfi_undefined %rbx
lost:	nop
	.cfi_same_value %rbp
	.cfi_register %rbx, %rbx
	.cfi_escape 0x0f, 8, 0x77, 0, 0x09, 0xfc, 0x32, 0x1e, 0x1c, 0x06	# *(rsp - -4 * 2)
arithmetic:	nop
	.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8	# *(rsp + 8) + 8
added_after_load:	nop
	.cfi_escape 0x0f, 1, 0x22	# plus, of nothing
underflow:	nop
	.cfi_def_cfa %r10, 0
untracked_register:	nop
	.cfi_def_cfa %rsp, 8
	.cfi_register %rsp, %r8
other_stack:	nop
	.cfi_restore %rsp
	.cfi_register %rip, %rdi
return_in_register:	nop
	.cfi_restore %rip
plain:	nop
	.cfi_def_cfa_offset 0x100000000
huge_frame:	nop
	.cfi_def_cfa_offset 8
	.cfi_escape 0x0b		# restore_state, with none remembered
unbalanced:	nop
	.cfi_endproc
no_cfi:	ret
	.section .note.GNU-stack, "", @progbits
