// Generated code that, like HotSpot's interpreter, calls by pushing a return address and jumping.
#include <string.h>
#include <sys/mman.h>

#include "../../cases/burn.h"

static const unsigned char code[] = {
	0x55, 0x48, 0x89, 0xe5, // push %rbp; mov %rsp, %rbp
	0x48, 0x8d, 0x05, 0x03, 0, 0, 0, // lea 1f(%rip), %rax
	0x50, 0xeb, 0x02, // push %rax; jmp 2f
	0x5d, 0xc3, // 1: pop %rbp; ret
	0x55, 0x48, 0x89, 0xe5, // 2: push %rbp; mov %rsp, %rbp
	0xff, 0xd7, 0x5d, 0xc3, // call *%rdi; pop %rbp; ret
};

static KEEP void spin(void)
{
	BURN_MS(100);
}

int main(void)
{
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(page != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	((void (*)(void (*)(void)))page)(spin);
	return 0;
}
