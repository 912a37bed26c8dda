// Calls i386's getpid from a 64-bit program.
int main(void)
{
	long result = 20;
#ifdef __x86_64__
	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
#endif
	return result <= 0;
}
