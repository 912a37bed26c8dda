#include "bpf/object.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "bpf/kernel_btf.h"
#include "bpf/protocol.h"

struct object_loader {
	struct kernel_btf *btf;
	int extract_fd; // or -1
	uint32_t cast_id; // 0 in the build without the cast
};

// The kinds of program that sonde loads. A tracing program attaches to a kernel type, whose name is
// `target_prefix` and then the rest of the section's name.
static const struct section {
	const char *prefix;
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	const char *target_prefix;
	unsigned target_kind;
} sections[] = {
	{ "tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, "btf_trace_", BTF_KIND_TYPEDEF },
	{ "raw_tp/", BPF_PROG_TYPE_RAW_TRACEPOINT },
	{ "iter/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, "bpf_iter_", BTF_KIND_FUNC },
	{ "perf_event", BPF_PROG_TYPE_PERF_EVENT },
};

// For libbpf's callbacks, whose only argument is fixed for the life of the process.
static const struct object_loader *loading;

static int fill_placeholders(struct bpf_program *program)
{
	size_t count = bpf_program__insn_cnt(program);
	AUTO_FREE struct bpf_insn *code =
		xmemdup(bpf_program__insns(program), count * sizeof(*code));
	uint32_t words_id = 0;
	for (struct bpf_insn *insn = code; insn < code + count; insn++) {
		if (insn->code == (BPF_JMP | BPF_CALL) && insn->imm == PLACEHOLDER_CAST) {
			insn->src_reg = BPF_PSEUDO_KFUNC_CALL;
			insn->imm = (int32_t)loading->cast_id;
		} else if ((insn->code == (BPF_ALU | BPF_MOV) ||
			    insn->code == (BPF_ALU64 | BPF_MOV)) &&
			   insn->imm == PLACEHOLDER_WORDS_TYPE) {
			words_id =
				words_id ?:
					   kernel_btf_find(loading->btf, BTF_KIND_STRUCT, "pt_regs");
			insn->imm = (int32_t)words_id;
		}
	}
	return bpf_program__set_insns(program, code, count);
}

static int prepare_load(struct bpf_program *program, struct bpf_prog_load_opts *options, long row)
{
	const struct section *section = &sections[row];
	if (section->target_prefix) {
		const char *stem = bpf_program__section_name(program) + strlen(section->prefix);
		AUTO_FREE char *name = xasprintf("%s%s", section->target_prefix, stem);
		options->attach_prog_fd = 0;
		options->attach_btf_id = kernel_btf_find(loading->btf, section->target_kind, name);
		if (!options->attach_btf_id)
			return -ESRCH;
	}
	return fill_placeholders(program);
}

// These handlers replace libbpf's own for the same sections.
static bool register_sections(void)
{
	static size_t row;
	for (; row < ARRAY_LEN(sections); row++) {
		const struct section *section = &sections[row];
		LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)row,
			    .prog_prepare_load_fn = prepare_load);
		if (libbpf_register_prog_handler(section->prefix, section->type,
						 section->attach_type, &options) < 0)
			return false;
	}
	return true;
}

static bool has_kernel_target(const struct bpf_program *program)
{
	array_for_each(section, sections) {
		if (starts_with(bpf_program__section_name(program), section->prefix))
			return section->target_prefix;
	}
	return false;
}

// Every type that the object names may be a kernel type. CO-RE ignores a suffix from "___" on.
static bool write_extract(const struct object_loader *loader, const struct bpf_object *object)
{
	const struct btf *own = bpf_object__btf(object);
	AUTO(string_set_free) struct string_set names = { 0 };
	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const struct btf_type *type = btf__type_by_id(own, id);
		const char *name = btf__name_by_offset(own, type->name_off);
		const char *suffix = strstr(name, "___");
		AUTO_FREE char *stem = xstrndup(name, suffix ? (size_t)(suffix - name) : SIZE_MAX);
		if (stem[0])
			string_set_add(&names, stem);
	}
	AUTO_BUFFER struct buffer extract = { 0 };
	kernel_btf_extract(loader->btf, &names, &extract);
	struct rlimit limit; // a write past it would raise SIGXFSZ
	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && extract.size <= limit.rlim_cur &&
	       file_write_all(loader->extract_fd, extract.data, extract.size) == 0;
}

static struct bpf_object *open_elf(struct span elf, const char *btf_path)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "sonde",
		    .btf_custom_path = btf_path);
	return bpf_object__open_mem(elf.data, elf.size, &options);
}

// libbpf takes the extract only as a path. That needs /proc, and a file within `ulimit -f`. Without
// them, libbpf searches the kernel's whole BTF after all.
static struct bpf_object *open_with_extract(struct object_loader *loader, struct span elf)
{
	loader->extract_fd = memfd_create("sonde-btf", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", loader->extract_fd);
	struct bpf_object *object = access(path, R_OK) == 0 ? open_elf(elf, path) : NULL;
	if (object && write_extract(loader, object))
		return object;
	bpf_object__close(object);
	return NULL;
}

struct bpf_object *object_open(struct program_objects objects, struct object_loader **ret_loader)
{
	struct object_loader *loader = *ret_loader = xmalloc(sizeof(*loader));
	*loader = (struct object_loader){ .extract_fd = -1 };
	if (!register_sections() || !(loader->btf = kernel_btf_open()))
		return NULL;
	if (objects.with_cast.size)
		loader->cast_id = kernel_btf_find(loader->btf, BTF_KIND_FUNC, "bpf_rdonly_cast");
	struct span elf = loader->cast_id ? objects.with_cast : objects.without_cast;
	return open_with_extract(loader, elf) ?: open_elf(elf, NULL);
}

int object_load(struct bpf_object *object, const struct object_loader *loader)
{
	// libbpf reads the kernel's BTF for any tracing program that has no other program as its
	// target. So each is given one, which prepare_load() takes away again.
	struct bpf_program *program;
	bpf_object__for_each_program(program, object) {
		if (has_kernel_target(program) &&
		    bpf_program__set_attach_target(program, INT32_MAX, NULL))
			return -errno;
	}
	loading = loader;
	int result = bpf_object__load(object);
	loading = NULL;
	return result;
}

void object_loader_destroy(struct object_loader *loader)
{
	if (!loader)
		return;
	kernel_btf_destroy(loader->btf);
	fd_cleanup(&loader->extract_fd);
	free(loader);
}
