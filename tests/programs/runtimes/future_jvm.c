// Exports what libjvm does, with a version that sonde cannot know, and runs generated code.
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "../../cases/burn.h"

static const int version = 99;
static const struct field {
	const char *owner, *name, *type;
	uint64_t is_static;
	const void *address;
} fields[2] = { { "Abstract_VM_Version", "_vm_major_version", "int", 1, &version } };

const void *gHotSpotVMStructs = fields, *gHotSpotVMTypes = &fields[1];
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct field);
uint64_t gHotSpotVMStructEntryTypeNameOffset = offsetof(struct field, owner);
uint64_t gHotSpotVMStructEntryFieldNameOffset = offsetof(struct field, name);
uint64_t gHotSpotVMStructEntryTypeStringOffset = offsetof(struct field, type);
uint64_t gHotSpotVMStructEntryIsStaticOffset = offsetof(struct field, is_static);
uint64_t gHotSpotVMStructEntryAddressOffset = offsetof(struct field, address);
uint64_t gHotSpotVMStructEntryOffsetOffset, gHotSpotVMTypeEntryArrayStride;
uint64_t gHotSpotVMTypeEntryTypeNameOffset, gHotSpotVMTypeEntrySizeOffset;

KEEP void JVM_Work(void)
{
	BURN_MS(100);
}

int main(void)
{
#ifdef __aarch64__
	// stp fp, lr, [sp, -16]!; blr x0; ldp fp, lr, [sp], 16; ret
	static const uint32_t calls_its_argument[] = { 0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd,
						       0xd65f03c0 };
#else
	static const uint8_t calls_its_argument[] = { 0x50, 0xff, 0xd7, 0x58, 0xc3 };
#endif
	void *code = mmap(NULL, sizeof(calls_its_argument), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, calls_its_argument, sizeof(calls_its_argument));
	__builtin___clear_cache(code, (char *)code + sizeof(calls_its_argument));
	((void (*)(void (*)(void)))code)(JVM_Work);
	return 0;
}
