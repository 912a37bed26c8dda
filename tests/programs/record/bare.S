// Functions with no call frame information. Each calls its argument, from another kind of frame.
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

	.text
FUNCTION(pushes_late)
	test	%rdi, %rdi
	jz	1f
	push	%r15
	mov	%rdi, %r15
	push	%rbp
	xor	%ebp, %ebp
	push	%rbx
	call	*%r15
	pop	%rbx
	pop	%rbp
	pop	%r15
1:	ret
END(pushes_late)

FUNCTION(aligns_by_rbp)
	push	%rbp
	mov	%rsp, %rbp
	sub	$200, %rsp
	and	$-64, %rsp
	call	*%rdi
	leave
	ret
END(aligns_by_rbp)

FUNCTION(aligns_by_rbx)
	push	%rbx
	mov	%rsp, %rbx
	sub	$200, %rsp
	and	$-64, %rsp
	call	*%rdi
	mov	%rbx, %rsp
	pop	%rbx
	ret
END(aligns_by_rbx)

// As OpenSSL's assembly does.
FUNCTION(keeps_sp_on_stack)
	mov	%rsp, %rax
	push	%rbx
	push	%rbp
	sub	$200, %rsp
	and	$-64, %rsp
	mov	%rax, 16(%rsp)
	xor	%ebp, %ebp
	call	*%rdi
	mov	16(%rsp), %rsi
	mov	-16(%rsi), %rbp
	mov	-8(%rsi), %rbx
	lea	(%rsi), %rsp
	ret
END(keeps_sp_on_stack)

FUNCTION(saves_by_move)
	lea	-5000(%rsp), %rsp
	mov	%rbp, 8(%rsp)
	mov	$1, %ebp
	call	*%rdi
	mov	8(%rsp), %rbp
	lea	5000(%rsp), %rsp
	ret
END(saves_by_move)

FUNCTION(ends_in_jump)
	pushfq
	call	*%rdi
	popfq
	jmp	nothing
END(ends_in_jump)

// It has neither a type nor a size.
	.globl	only_a_label
only_a_label:
	add	$-136, %rsp
	call	*%rdi
	sub	$-136, %rsp
nothing:
	ret

	.section .note.GNU-stack, "", @progbits
