#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz.h"

static const struct {
	const char *name;
	fuzz_target *run;
} targets[] = {
	{ "container", fuzz_container },
	{ "records", fuzz_records },
	{ "perf_data", fuzz_perf_data },
	{ "cfi", fuzz_cfi },
	{ "expression", fuzz_expression },
	{ "x86_64", fuzz_x86_64 },
	{ "aarch64", fuzz_aarch64 },
	{ "syscall", fuzz_syscall },
	{ "selection", fuzz_selection },
	{ "seccomp", fuzz_seccomp },
	{ "perf_map", fuzz_perf_map },
	{ "event", fuzz_event },
	{ "op_event", fuzz_op_event },
	{ "specification", fuzz_specification },
	{ "names", fuzz_names },
	{ "settings", fuzz_settings },
	{ "moment", fuzz_moment },
	{ "jitdump", fuzz_jitdump },
	{ "python", fuzz_python },
	{ "v8", fuzz_v8 },
	{ "go", fuzz_go },
	{ "hotspot", fuzz_hotspot },
};

char *fuzz_text(struct reader input)
{
	return xstrndup(input.left ? (const char *)input.pos : "", input.left);
}

int fuzz_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	if (file_write_all(fd, bytes, size) || lseek(fd, 0, SEEK_SET))
		abort();
	return fd;
}

static uint64_t process_address;
static struct span process_bytes;

static size_t read_process(pid_t tid UNUSED, uint64_t address, void *out, size_t size)
{
	struct reader r = reader_at(process_bytes, address - process_address);
	reader_copy(&r, out, size);
	return r.overrun ? 0 : size;
}

struct target_memory fuzz_memory(uint64_t address, struct span bytes)
{
	process_address = address;
	process_bytes = bytes;
	return (struct target_memory){ read_process };
}

bool fuzz_accepts(struct error *err)
{
	if (!err)
		return true;
	assert(*err->cause);
	error_destroy(err);
	return false;
}

static fuzz_target *chosen_target(void)
{
	array_for_each(target, targets) {
		if (string_equal(target->name, getenv("FUZZ_TARGET") ?: ""))
			return target->run;
	}
	fputs("FUZZ_TARGET names no target\n", stderr);
	_exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static fuzz_target *run;
	run = run ?: chosen_target();
	run(reader_of(data, size));
	return 0;
}

// Addresses and threads sway coverage, and so all that libFuzzer makes up after that. A run that
// must be repeatable therefore gets its inputs from standard input, each after its 32-bit size.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed UNUSED)
{
	if (!getenv("FUZZ_FROM_STDIN"))
		return LLVMFuzzerMutate(data, size, most);
	uint32_t next;
	if (fread(&next, sizeof(next), 1, stdin) != 1 || next > most)
		abort();
	return fread(data, 1, next, stdin);
}
