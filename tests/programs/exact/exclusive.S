// On aarch64, two processes add to a word and to a pair of words in shared memory, through exclusive
// loops. The status is the sum of all three. It has no library, since each step is slow under QEMU.
#include <sys/syscall.h>

#define SYSCALL(name) mov x8, SYS_##name; svc 0

	.globl _start
	.type _start, %function
_start:
	mov x0, 0; mov x1, 4096; mov x2, 3; mov x3, 0x21; mov x4, -1; mov x5, 0
	SYSCALL(mmap)
	mov x19, x0
	mov x0, 17; mov x1, 0
	SYSCALL(clone)
	mov x20, 20
1:	bl add
	subs x20, x20, 1
	b.ne 1b
	mov x0, -1; mov x1, 0; mov x2, 0; mov x3, 0
	SYSCALL(wait4)
	ldp x0, x1, [x19]
	ldr w2, [x19, 16]
	add x0, x0, x1
	add x0, x0, x2
	SYSCALL(exit)
	.size _start, . - _start

	.type add, %function
add:
	ldaxp x0, x1, [x19]
	add x0, x0, 1
	add x1, x1, 2
	stlxp w2, x0, x1, [x19]
	cbnz w2, add
1:	add x0, x19, 16
	ldxr w0, [x0]
	add w0, w0, 3
	add x1, x19, 16
	stxr w2, w0, [x1]
	cbnz w2, 1b
	ret
	.size add, . - add
