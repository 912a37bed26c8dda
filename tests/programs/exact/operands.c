// Operands relative to pc, in each encoding. As a library its data is near the code cache; as a
// program it is far from that, or at a low address.
#include <stdio.h>

static long words[4] __attribute__((used)) = { 11, 22, 33, 44 };

// Sets the prefix bits that a relative operand ignores, since they would matter in a rewritten one.
static long legacy(void)
{
	long sum;
	__asm__ volatile("mov $1, %%r12; mov $1, %%r13\n"
			 ".byte 0x4b, 0x8b, 0x05; .long words-.-4\n" // mov words, %rax; REX.X and B
			 "addq $1000, words+8(%%rip); addb $1, words+16(%%rip)\n"
			 "lea words+8(%%rip), %%r11; add (%%r11), %%rax\n"
			 "imul $3, words+16(%%rip), %%r11; add %%r11, %%rax\n"
			 // As long as an instruction can be: addq $5, words+24
			 ".byte 0x3e, 0x3e, 0x3e, 0x3e, 0x48, 0x81, 0x05; .long words+24-.-8, 5\n"
			 "add words+24(%%rip), %%rax"
			 : "=a"(sum)
			 :
			 : "r11", "r12", "r13", "cc", "memory");
	return sum;
}

static long vex(void)
{
	long first, second;
	__asm__ volatile("mov $1, %%r12; mov $1, %%r13\n"
			 "vmovq words(%%rip), %%xmm0; vmovq %%xmm0, %0\n"
			 // vmovq words+8, %xmm0, in the long form
			 ".byte 0xc4, 0x81, 0x7a, 0x7e, 0x05; .long words+8-.-4\n"
			 "vmovq %%xmm0, %1"
			 : "=r"(first), "=r"(second)
			 :
			 : "r12", "r13", "xmm0", "memory");
	return first + second;
}

int main(void)
{
	long sum = legacy();
	printf("%ld %ld\n", sum, __builtin_cpu_supports("avx") ? vex() : words[0] + words[1]);
}
