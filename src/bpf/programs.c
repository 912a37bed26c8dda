#include "bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/resource_limits.h"
#include "bpf/kernel_btf.h"
#include "target/procfs/proc.h"

#define SPARE_TARGETS 1024 // for the processes that start while the programs load
#define USE_ANOTHER "use another --engine"

// What libbpf's log has shown, which says more than its error codes. It has one handler for the
// whole process.
static char first_warning[200];
static int shortage; // an errno value; libbpf reports any failure to read the kernel's BTF as ESRCH

static int watch_log(enum libbpf_print_level level, const char *format, va_list args)
{
	if (limit_remedy(errno))
		shortage = errno;
	if (level == LIBBPF_WARN && !first_warning[0]) {
		vsnprintf(first_warning, sizeof(first_warning), format, args);
		first_warning[strcspn(first_warning, "\n")] = '\0';
	}
	return 0;
}

// An invalid bpf(2) command fails with EINVAL, unless a seccomp filter rejects the call first. This
// is reliable only for root, since some kernels reject every command from an ordinary user.
static bool is_filtered(void)
{
	return prctl(PR_GET_SECCOMP) > 0 && syscall(SYS_bpf, -1, NULL, 0) < 0 && errno != EINVAL;
}

// Whether a program may call this helper to read a word. libbpf's own probe goes by the wording of
// the verifier's log, which differs between kernels.
static bool may_read_with(enum bpf_func_id helper)
{
	const struct bpf_insn code[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = 8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = helper },
		{ BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL", code,
					  ARRAY_LEN(code), NULL);
	return fd >= 0;
}

// Kernel lockdown disables bpf_probe_read_kernel(). That is tested because securityfs, which shows
// the lockdown mode, is seldom mounted in a container.
static bool is_locked_down(void)
{
	return !may_read_with(BPF_FUNC_probe_read_kernel) &&
	       may_read_with(BPF_FUNC_probe_read_user);
}

struct error *programs_check_privilege(void)
{
	libbpf_set_print(watch_log);
	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					     { .code = BPF_JMP | BPF_EXIT } };
	// A seccomp filter may kill a caller of bpf(2), so an ordinary user does not even try.
	bool may_try = geteuid() == 0 || proc_has_capability(CAP_BPF) ||
		       proc_has_capability(CAP_SYS_ADMIN);
	AUTO_CLOSE int fd =
		may_try ? bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL",
					return_0, ARRAY_LEN(return_0), NULL) :
			  -EPERM;
	if (fd < 0 && geteuid() == 0 && is_filtered())
		return error_create(EPERM,
				    "start the container with `--cap-add BPF --cap-add PERFMON`",
				    "BPF is denied by a seccomp filter");
	if ((fd == -EPERM || fd == -EACCES) && geteuid() != 0)
		return error_create(EPERM, "run as root, or with CAP_BPF and CAP_PERFMON",
				    "only a privileged user may use BPF");
	if (fd == -EPERM || fd == -EACCES)
		return error_create(EPERM,
				    "run it on the host, or give the container CAP_BPF and "
				    "CAP_PERFMON",
				    "the kernel denies BPF to root here, as in a container");
	if (fd == -ENOSYS || fd == -EINVAL)
		return error_create(ENOSYS, USE_ANOTHER, "this kernel has no BPF for tracing");
	if (fd < 0)
		return error_create(-fd, USE_ANOTHER, "cannot load a BPF program: %m");
	if (access(KERNEL_BTF_PATH, R_OK) < 0)
		return error_create(
			ENOENT, "mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF",
			"BPF needs the kernel's types, but cannot read " KERNEL_BTF_PATH);
	return NULL;
}

// Explains errno. Privilege has been checked, so EACCES here comes from the verifier.
static struct error *failure_to(const char *action)
{
	int code = shortage ?: errno;
	if (limit_remedy(code))
		return error_create(code, NULL, "cannot %s the BPF programs: %m", action);
	if (is_locked_down())
		return error_create(ENOTSUP, "boot with `lockdown=integrity`, or " USE_ANOTHER,
				    "BPF may not read kernel memory: the kernel is locked down");
	return error_create(ENOTSUP, "use Linux 6.1 or later, or " USE_ANOTHER,
			    "cannot %s the BPF programs: %s", action,
			    first_warning[0] ? first_warning : strerror(code));
}

static struct bpf_map *map_named(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_by_name(programs->object, name);
}

// See PROGRAM_VARIANTS in kernel/types.h.
static void select_variants(struct bpf_object *object, const struct program_settings *settings)
{
	const char *unwanted[] = {
		settings->is_launched ? "_unless_is_launched" : "_if_is_launched",
		settings->stacks ? "_unless_stacks" : "_if_stacks",
	};
	struct bpf_program *program;
	bpf_object__for_each_program(program, object) {
		array_for_each(suffix, unwanted) {
			if (ends_with(bpf_program__name(program), *suffix))
				bpf_program__set_autoload(program, false);
		}
	}
}

struct error *programs_open(struct programs *programs, struct program_objects objects,
			    const struct program_settings *settings, size_t target_count)
{
	first_warning[0] = '\0';
	shortage = errno = 0;
	programs->object = object_open(objects, &programs->loader);
	if (!programs->object)
		return failure_to("load");
	select_variants(programs->object, settings);
	TRY(programs_configure(programs, ".rodata.settings", settings, sizeof(*settings)));
	if (bpf_map__set_max_entries(map_named(programs, "ring"), settings->ring_size) ||
	    bpf_map__set_max_entries(map_named(programs, "targets"),
				     2 * target_count + SPARE_TARGETS))
		return failure_to("load");
	return NULL;
}

struct error *programs_configure(const struct programs *programs, const char *section,
				 const void *settings, size_t size)
{
	return bpf_map__set_initial_value(map_named(programs, section), settings, size) ?
		       failure_to("load") :
		       NULL;
}

void programs_leave_out(const struct programs *programs, const char *name)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(programs->object, name), false);
}

int programs_fd(const struct programs *programs, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(programs->object, name));
}

int programs_map_fd(const struct programs *programs, const char *name)
{
	return bpf_map__fd(map_named(programs, name));
}

struct error *programs_load(struct programs *programs)
{
	if (object_load(programs->object, programs->loader))
		return failure_to("load");
	object_loader_destroy(TAKE(programs->loader));
	programs->ring_fd = programs_map_fd(programs, "ring");
	void *control = NULL;
	TRY(programs_mmap(programs, ".data.control", sizeof(*programs->control), &control));
	programs->control = control;
	return NULL;
}

struct error *programs_mmap(const struct programs *programs, const char *name, size_t size,
			    void **ret)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			    programs_map_fd(programs, name), 0);
	if (memory == MAP_FAILED)
		return failure_to("set up");
	*ret = memory;
	return NULL;
}

struct error *programs_store(const struct programs *programs, const char *name, uint32_t key,
			     uint32_t value)
{
	if (bpf_map__update_elem(map_named(programs, name), &key, sizeof(key), &value,
				 sizeof(value), BPF_ANY))
		return failure_to("set up");
	return NULL;
}

struct error *programs_attach(struct programs *programs)
{
	struct bpf_program *program;
	bpf_object__for_each_program(program, programs->object) {
		bool is_raw = bpf_program__type(program) == BPF_PROG_TYPE_RAW_TRACEPOINT;
		if (!bpf_program__autoload(program) ||
		    (!is_raw && bpf_program__expected_attach_type(program) != BPF_TRACE_RAW_TP))
			continue;
		const char *name = strchr(bpf_program__section_name(program), '/') + 1;
		struct bpf_link *link = is_raw ? bpf_program__attach_raw_tracepoint(program, name) :
						 bpf_program__attach_trace(program);
		if (!link)
			return failure_to("attach");
		vector_push(&programs->links, link);
	}
	return NULL;
}

void programs_detach(struct programs *programs)
{
	vector_for_each(link, &programs->links)
		bpf_link__destroy(*link);
	vector_free(&programs->links);
}

uint64_t programs_skipped_runs(const struct programs *programs)
{
	uint64_t skipped = 0;
	struct bpf_program *program;
	bpf_object__for_each_program(program, programs->object) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);
		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			skipped += info.recursion_misses;
	}
	return skipped;
}

void programs_deinit(struct programs *programs)
{
	programs_detach(programs);
	if (programs->control)
		munmap((void *)programs->control, sizeof(*programs->control));
	bpf_object__close(programs->object);
	object_loader_destroy(programs->loader);
}
