// Samples a command, unwinds each sample both with sonde's unwinder and with libdw's, and prints
// how they compare. test_unwind.py runs it.
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/file.h"
#include "cli/cli.h"
#include "samples.h"

#define MAX_DEPTH 4096

struct peer {
	Dwfl *dwfl;
	const struct kept_sample *sample;
	uint64_t pcs[MAX_DEPTH];
	size_t depth;
};

static pid_t next_thread(Dwfl *dwfl UNUSED, void *peer, void **thread)
{
	pid_t tid = *thread ? 0 : 1;
	*thread = peer;
	return tid;
}

static bool read_memory(Dwfl *dwfl UNUSED, Dwarf_Addr address, Dwarf_Word *ret, void *peer)
{
	struct stack_copy stack = ((struct peer *)peer)->sample->stack;
	return stack_load(&stack, address, ret);
}

static bool set_registers(Dwfl_Thread *thread, void *peer)
{
	const struct registers *registers = &((struct peer *)peer)->sample->registers;
	for_each_register(number, registers->known)
		dwfl_thread_state_registers(thread, (int)number, 1, &registers->value[number]);
	dwfl_thread_state_register_pc(thread, registers->pc);
	return true;
}

static int no_debug_file(Dwfl_Module *module UNUSED, void **data UNUSED, const char *name UNUSED,
			 Dwarf_Addr base UNUSED, const char *file UNUSED, const char *link UNUSED,
			 GElf_Word crc UNUSED, char **ret_path UNUSED)
{
	return -1;
}

static int copy_of_vdso(size_t size)
{
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	file_write_all(fd, (const void *)getauxval(AT_SYSINFO_EHDR), size);
	return fd;
}

static void peer_enter(struct peer *peer, const struct address_space *space)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = no_debug_file };
	static const Dwfl_Thread_Callbacks threads = {
		.next_thread = next_thread,
		.memory_read = read_memory,
		.set_initial_registers = set_registers,
	};
	dwfl_end(peer->dwfl);
	peer->dwfl = dwfl_begin(&files);
	vector_for_each(mapping, &space->mappings) {
		const char *path = mapping->binary->path;
		int fd = string_equal(path, "[vdso]") ?
				 copy_of_vdso(mapping->code.end - mapping->code.start) :
				 -1;
		dwfl_report_elf(peer->dwfl, path, path, fd, mapping->code.bias, true);
	}
	dwfl_report_end(peer->dwfl, NULL, NULL);
	dwfl_attach_state(peer->dwfl, NULL, 1, &threads, peer);
}

static bool has_row(Dwarf_CFI *cfi, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *row = NULL;
	return cfi && dwarf_cfi_addrframe(cfi, address, &row) == 0;
}

// Past a frame without CFI, libdw tries the frame pointer unchecked, which is no reference.
static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct peer *peer = context;
	Dwarf_Addr pc, eh_bias = 0, debug_bias = 0;
	bool is_activation;
	if (!dwfl_frame_pc(frame, &pc, &is_activation) || peer->depth == MAX_DEPTH)
		return DWARF_CB_ABORT;
	peer->pcs[peer->depth++] = pc & arch_native()->address_mask;
	pc -= !is_activation;
	Dwfl_Module *module = dwfl_addrmodule(peer->dwfl, pc);
	Dwarf_CFI *eh_frame = dwfl_module_eh_cfi(module, &eh_bias);
	if (has_row(eh_frame, pc - eh_bias))
		return DWARF_CB_OK;
	Dwarf_CFI *debug_frame = dwfl_module_dwarf_cfi(module, &debug_bias);
	return has_row(debug_frame, pc - debug_bias) ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void print_difference(const struct peer *peer, const struct unwind_frame *frames,
			     size_t depth, size_t index)
{
	const struct mapping *callee = (const struct mapping *)frames[index - 1].mapping;
	fprintf(stderr, "caller of %s+%#" PRIx64 ": sonde %#" PRIx64 ", libdw %#" PRIx64 "\n",
		callee ? callee->binary->path : "?",
		frames[index - 1].pc - (callee ? callee->code.bias : 0),
		index < depth ? frames[index].pc : 0, peer->pcs[index]);
}

int main(int argc, char **argv)
{
	static struct peer peer;
	static struct unwind_frame frames[MAX_DEPTH];
	AUTO(samples_deinit) struct samples samples = { .null_fd = -1 };
	if (argc < 2 || cli_finish(samples_init(&samples, argv + 1, 4999)))
		return EXIT_FAILURE;

	size_t same = 0, further = 0, different = 0, frame_count = 0;
	vector_for_each(sample, &samples.all) {
		if (!peer.sample || peer.sample->space != sample->space)
			peer_enter(&peer, sample->space);
		peer.sample = sample;
		peer.depth = 0;
		dwfl_getthread_frames(peer.dwfl, 1, add_frame, &peer);

		size_t depth = samples_unwind(sample, frames, MAX_DEPTH).depth, agreed = 0;
		while (agreed < MIN(depth, peer.depth) && frames[agreed].pc == peer.pcs[agreed])
			agreed++;
		frame_count += agreed;
		if (agreed < peer.depth && agreed)
			print_difference(&peer, frames, depth, agreed);
		++*(agreed < peer.depth ? &different : agreed < depth ? &further : &same);
	}
	dwfl_end(peer.dwfl);
	printf("{\"same\": %zu, \"further\": %zu, \"different\": %zu, \"frames\": %zu}\n", same,
	       further, different, frame_count);
	return EXIT_SUCCESS;
}
