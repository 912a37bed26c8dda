// aarch64 instructions as text, by Capstone.
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "arch/aarch64/aarch64.h"
#include "base/lock.h"

#define LIBRARY_OF(version) "libcapstone.so." #version
#define LIBRARY(version) LIBRARY_OF(version)

// Loaded on demand: relocating its tables would slow every start of sonde.
static struct {
	pthread_mutex_t lock; // a handle serves one thread at a time
	bool tried;
	csh handle;
	typeof(cs_disasm_iter) *decode; // NULL if it is missing
} library = { PTHREAD_MUTEX_INITIALIZER };

static void load(void)
{
	library.tried = true;
	void *file = dlopen(LIBRARY(CS_API_MAJOR), RTLD_LAZY);
	typeof(cs_open) *open = file ? dlsym(file, "cs_open") : NULL;
	if (open && open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &library.handle) == CS_ERR_OK)
		library.decode = dlsym(file, "cs_disasm_iter");
}

static bool decode(uint32_t word, uint64_t pc, cs_insn *ret)
{
	const uint8_t *bytes = (const uint8_t *)&word;
	size_t size = sizeof(word);
	SCOPED_LOCK(&library.lock);
	if (!library.tried)
		load();
	return library.decode && library.decode(library.handle, &bytes, &size, &pc, ret);
}

const char *aarch64_disassemble(struct code code, uint64_t pc, enum syntax syntax UNUSED,
				struct disassembly *ret)
{
	uint32_t word = word_at(code, pc);
	cs_insn in = { 0 };
	*ret = (struct disassembly){ .length = INSTRUCTION_SIZE };
	if (decode(word, pc, &in))
		snprintf(ret->text, sizeof(ret->text), "%s%s%s", in.mnemonic,
			 in.op_str[0] ? " " : "", in.op_str);
	else
		snprintf(ret->text, sizeof(ret->text), ".inst 0x%08x", word);
	return library.decode ? NULL : LIBRARY(CS_API_MAJOR);
}
