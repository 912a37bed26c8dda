#include "engine/bpf/loader.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/shortage.h"
#include "syscall/decode.h"

#define SPARE_SEEDS 1024 // for the processes that start while the programs load
#define USE_PTRACE "use --engine ptrace"

// From the build.
extern const unsigned char bpf_programs[];
extern const unsigned long bpf_programs_size;

// libbpf's first warning says more than its error code. It has one handler for the whole process.
static char first_warning[200];

static int keep_warning(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level == LIBBPF_WARN && !first_warning[0]) {
		vsnprintf(first_warning, sizeof(first_warning), format, args);
		first_warning[strcspn(first_warning, "\n")] = '\0';
	}
	return 0;
}

// A command that does not exist fails with EINVAL, unless a filter refuses it first. Some
// kernels refuse it to an ordinary user too.
static bool is_filtered(void)
{
	return prctl(PR_GET_SECCOMP) > 0 && syscall(SYS_bpf, -1, NULL, 0) < 0 && errno != EINVAL;
}

// Lockdown takes this helper away. Its own file is seldom mounted in a container.
static bool is_locked_down(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_probe_read_kernel,
				       NULL) == 0 &&
	       libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_probe_read_user,
				       NULL) == 1;
}

struct error *programs_check_privilege(void)
{
	libbpf_set_print(keep_warning);
	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					     { .code = BPF_JMP | BPF_EXIT } };
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL",
					  return_0, ARRAY_LEN(return_0), NULL);
	if (fd < 0 && geteuid() == 0 && is_filtered())
		return error_create(EPERM,
				    "start the container with `--cap-add BPF --cap-add PERFMON`",
				    "BPF is denied by a seccomp filter");
	if ((fd == -EPERM || fd == -EACCES) && geteuid() != 0)
		return error_create(EPERM, "run as root, or with CAP_BPF and CAP_PERFMON",
				    "only a privileged user may trace with BPF");
	if (fd == -EPERM || fd == -EACCES)
		return error_create(EPERM,
				    "run it on the host, or give the container CAP_BPF and "
				    "CAP_PERFMON",
				    "the kernel denies BPF to root here, as in a container");
	if (fd == -ENOSYS || fd == -EINVAL)
		return error_create(ENOSYS, USE_PTRACE, "this kernel cannot trace with BPF");
	if (fd < 0)
		return error_create(-fd, USE_PTRACE, "cannot load a BPF program: %m");
	if (access(KERNEL_TYPES_PATH, R_OK) < 0)
		return error_create(
			ENOENT, "mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF",
			"BPF needs the kernel's types, but cannot read " KERNEL_TYPES_PATH);
	return NULL;
}

// By now it is not a matter of privilege, though the verifier says EACCES.
static struct error *refusal(const char *action, const char *culprit)
{
	int code = errno;
	if (shortage_remedy(code))
		return error_create(code, NULL, "cannot %s the BPF programs: %m", action);
	if (is_locked_down())
		return error_create(ENOTSUP, "boot with `lockdown=integrity`, or " USE_PTRACE,
				    "BPF may not read kernel memory: the kernel is locked down");
	if (culprit)
		return error_create(ENOTSUP, "use Linux 6.1 or later, or " USE_PTRACE,
				    "cannot %s the BPF program for %s: %s", action, culprit,
				    strerror(code));
	return error_create(ENOTSUP, "use Linux 6.1 or later, or " USE_PTRACE,
			    "cannot %s the BPF programs: %s", action,
			    first_warning[0] ? first_warning : strerror(code));
}

static struct bpf_map *map_named(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_by_name(programs->object, name);
}

static void *map_memory(const struct programs *programs, const char *name, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			    bpf_map__fd(map_named(programs, name)), 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static enum effect effect_of(uint32_t abi, uint32_t number)
{
	static const struct {
		const char *name;
		enum effect effect;
	} effects[] = {
		{ "mmap", EFFECT_MAPS },
		{ "mprotect", EFFECT_PROTECTS },
		{ "pkey_mprotect", EFFECT_PROTECTS },
		{ "rename", EFFECT_MOVES },
		{ "renameat", EFFECT_MOVES },
		{ "renameat2", EFFECT_MOVES },
		{ "mount", EFFECT_MOVES },
		{ "move_mount", EFFECT_MOVES },
		{ "umount2", EFFECT_MOVES },
		{ "pivot_root", EFFECT_MOVES },
	};
	const char *name = abi == arch_native()->syscall_abi ? syscall_name(abi, number) : NULL;
	array_for_each(row, effects) {
		if (name && string_equal(name, row->name))
			return row->effect;
	}
	return EFFECT_NONE;
}

static struct error *store_plans(const struct programs *programs,
				 const struct syscall_selection *selection)
{
	const uint32_t abis[] = { arch_native()->syscall_abi, arch_native()->syscall_abi_32 };
	size_t count = ARRAY_LEN(abis) * PLANS_PER_ABI;
	struct call_plan *plans = map_memory(programs, "plans", count * sizeof(*plans));
	if (!plans)
		return refusal("set up", NULL);
	for (size_t i = 0; i < count; i++) {
		uint32_t abi = abis[i / PLANS_PER_ABI], number = i % PLANS_PER_ABI;
		plans[i] = (struct call_plan){ *syscall_selection_plan(selection, abi, number),
					       effect_of(abi, number) };
	}
	munmap(plans, count * sizeof(*plans));
	return NULL;
}

// See IN_TWO_FORMS.
static void choose_forms(struct bpf_object *object, bool is_launched)
{
	struct bpf_program *program;
	bpf_object__for_each_program(program, object) {
		if (starts_with(bpf_program__name(program), is_launched ? "any_" : "launched_"))
			bpf_program__set_autoload(program, false);
	}
}

static struct error *load(struct programs *programs, const struct settings *settings,
			  size_t seed_count)
{
	// The file is filled in below, since only the object can say which types it wants. Without
	// /proc, libbpf has to search all the kernel's.
	AUTO_CLOSE int types_fd = memfd_create("types", MFD_CLOEXEC);
	AUTO_FREE char *types_path = xasprintf("/proc/self/fd/%d", types_fd);
	bool has_file = access(types_path, R_OK) == 0;
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "sonde",
		    .btf_custom_path = has_file ? types_path : NULL);
	programs->object = batch_open((struct span){ bpf_programs, bpf_programs_size }, &options);
	if (!programs->object)
		return refusal("load", NULL);
	choose_forms(programs->object, settings->is_launched);
	AUTO(kernel_types_deinit) struct kernel_types types = { 0 };
	const char *culprit = NULL;
	if (!kernel_types_read(&types, bpf_object__btf(programs->object), types_fd))
		return refusal("load", NULL);
	struct settings all = *settings;
	all.words_type = types.cast ? types.registers : 0;
	if (bpf_map__set_initial_value(map_named(programs, ".rodata.settings"), &all,
				       sizeof(all)) ||
	    bpf_map__set_max_entries(map_named(programs, "ring"), settings->ring_size) ||
	    bpf_map__set_max_entries(map_named(programs, "seeds"), 2 * seed_count + SPARE_SEEDS) ||
	    !batch_load(&programs->batch, programs->object, &types, &culprit))
		return refusal("load", culprit);
	programs->ring_fd = bpf_map__fd(map_named(programs, "ring"));
	programs->control = map_memory(programs, ".data.control", sizeof(*programs->control));
	return programs->control ? NULL : refusal("set up", NULL);
}

struct error *programs_add_seed(const struct programs *programs, struct seed seed)
{
	int seeds_fd = bpf_map__fd(map_named(programs, "seeds"));
	if (bpf_map_update_elem(seeds_fd, &seed.key, &seed.role, BPF_ANY))
		return refusal("set up", NULL);
	return NULL;
}

struct error *programs_init(struct programs *programs, const struct settings *settings,
			    const struct syscall_selection *selection,
			    const struct seed_list *seeds)
{
	first_warning[0] = '\0';
	TRY(load(programs, settings, seeds->count));
	TRY(store_plans(programs, selection));
	vector_for_each(seed, seeds)
		TRY(programs_add_seed(programs, *seed));
	const char *culprit = NULL;
	return batch_attach(&programs->batch, &culprit) ? NULL : refusal("attach", culprit);
}

void programs_greet(const struct settings *settings)
{
	syscall(SYS_getpid, settings->cookie);
}

void programs_deinit(struct programs *programs)
{
	batch_deinit(&programs->batch);
	if (programs->control)
		munmap((void *)programs->control, sizeof(*programs->control));
	bpf_object__close(programs->object);
}
