#include "engine/bpf/batch.h"

#include <errno.h>

#include "base/parallel.h"
#include "engine/bpf/protocol.h"

#define SECTION "tp_btf"

// libbpf's handlers are the whole process's.
static struct {
	struct batch *batch;
	const struct kernel_types *types;
} loading;

// Where the kernel has no such function, the call is never reached.
static void link_casts(struct batch_program *program, uint32_t function)
{
	for (struct bpf_insn *in = program->code; function && in < program->code + program->length;
	     in++) {
		if (in->code == (BPF_JMP | BPF_CALL) && !in->src_reg &&
		    in->imm == HELPER_FOR_CAST) {
			in->src_reg = BPF_PSEUDO_KFUNC_CALL;
			in->imm = (int32_t)function;
		}
	}
}

// libbpf calls this with a program that it has linked, and is about to load.
static int take_program(struct bpf_program *program, struct bpf_prog_load_opts *options,
			long cookie UNUSED)
{
	static struct bpf_insn stub[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					  { .code = BPF_JMP | BPF_EXIT } };
	size_t length = bpf_program__insn_cnt(program);
	struct batch_program taken = {
		.name = bpf_program__section_name(program) + strlen(SECTION "/"),
		.code = xmemdup(bpf_program__insns(program), length * sizeof(struct bpf_insn)),
		.length = length,
		.options = *options,
		.fd = -1,
		.link_fd = -1,
	};
	taken.options.sz = sizeof(taken.options);
	taken.options.expected_attach_type = BPF_TRACE_RAW_TP;
	taken.options.attach_btf_id = kernel_types_tracepoint(loading.types, taken.name);
	link_casts(&taken, loading.types->cast);
	vector_push(&loading.batch->programs, taken);
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(program, stub, ARRAY_LEN(stub));
}

struct bpf_object *batch_open(struct span elf, const struct bpf_object_open_opts *options)
{
	static int handler;
	LIBBPF_OPTS(libbpf_prog_handler_opts, hooks, .prog_prepare_load_fn = take_program);
	if (handler <= 0)
		handler = libbpf_register_prog_handler(SECTION "+", BPF_PROG_TYPE_RAW_TRACEPOINT, 0,
						       &hooks);
	return handler > 0 ? bpf_object__open_mem(elf.data, elf.size, options) : NULL;
}

static int longest_first(const void *left, const void *right)
{
	const struct batch_program *a = left, *b = right;
	return COMPARE(b->length, a->length);
}

static void load_program(void *programs, size_t index)
{
	struct batch_program *program = (struct batch_program *)programs + index;
	program->fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, program->name, "Dual MIT/GPL",
				    program->code, program->length, &program->options);
}

static bool blame(const struct batch_program *program, int result, const char **ret_culprit)
{
	*ret_culprit = program->name;
	errno = -result;
	return false;
}

bool batch_load(struct batch *batch, struct bpf_object *object, const struct kernel_types *types,
		const char **ret_culprit)
{
	loading = (typeof(loading)){ batch, types };
	int failed = bpf_object__load(object);
	loading = (typeof(loading)){ 0 };
	if (failed)
		return false;
	vector_sort(&batch->programs, longest_first);
	parallel_for(batch->programs.count, load_program, batch->programs.items);
	vector_for_each(program, &batch->programs) {
		if (program->fd < 0)
			return blame(program, program->fd, ret_culprit);
	}
	return true;
}

bool batch_attach(struct batch *batch, const char **ret_culprit)
{
	vector_for_each(program, &batch->programs) {
		program->link_fd = bpf_raw_tracepoint_open(NULL, program->fd);
		if (program->link_fd < 0)
			return blame(program, program->link_fd, ret_culprit);
	}
	return true;
}

void batch_detach(struct batch *batch)
{
	vector_for_each(program, &batch->programs) {
		fd_cleanup(&program->link_fd);
		program->link_fd = -1;
	}
}

uint64_t batch_skipped(const struct batch *batch)
{
	uint64_t skipped = 0;
	vector_for_each(program, &batch->programs) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);
		if (bpf_obj_get_info_by_fd(program->fd, &info, &size) == 0)
			skipped += info.recursion_misses;
	}
	return skipped;
}

void batch_deinit(struct batch *batch)
{
	batch_detach(batch);
	vector_for_each(program, &batch->programs) {
		fd_cleanup(&program->fd);
		free(program->code);
	}
	vector_free(&batch->programs);
}
