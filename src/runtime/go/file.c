#include "runtime/go/file.h"

#include "unwind/go_frames.h"

#define OLDEST_MINOR 18
#define NEWEST_TESTED_MINOR 26
#define LARGEST_SPECIAL_FUNCTION KIB(16)
#define MAX_SPECIALS 64

static const struct {
	const char *name; // a prefix, if it ends with a dot
	enum go_role role;
	uint8_t flags; // that it must have, which tells it from its wrapper
} known_functions[] = {
	{ "runtime.systemstack", GO_SYSTEMSTACK, GO_ASSEMBLY },
	{ "runtime.mcall", GO_MCALL, GO_ASSEMBLY },
	{ "runtime.morestack", GO_MORESTACK, GO_ASSEMBLY },
	{ "runtime.asmcgocall", GO_CALL_TO_C, GO_ASSEMBLY },
	{ "runtime.cgocallback", GO_CALL_FROM_C, GO_ASSEMBLY },
	{ "runtime.asyncPreempt", GO_INJECTED, GO_ASSEMBLY },
	{ "runtime.sigpanic0", GO_INJECTED, GO_ASSEMBLY },
	{ "runtime.sigpanic", GO_INJECTED },
	{ "runtime.clone", GO_CLONE, GO_ASSEMBLY },
	{ "syscall.rawVforkSyscall", GO_VFORK, GO_ASSEMBLY },
	{ "runtime.schedule", GO_SCHEDULER },
	{ "runtime.execute", GO_SCHEDULER },
	{ "runtime.stopm", GO_SCHEDULER },
	{ "runtime.stoplockedm", GO_SCHEDULER },
	{ "runtime.coroswitch_m", GO_SCHEDULER },
	{ "runtime.gcBgMarkWorker.", GO_WORKER_CLOSURE },
};

// The N of Go 1.N, or 0 if the file does not say. Before Go 1.18 the section has only pointers.
static unsigned minor_version(const struct image *image)
{
	struct reader r = reader_at(image_section(image, ".go.buildinfo").bytes, 32);
	struct span text = reader_span(&r, reader_uleb(&r));
	if (!text.size)
		return 0;
	AUTO_FREE char *version = xstrndup((const char *)text.data, MIN(text.size, 64));
	const char *number = strstr(version, "go1.");
	return number ? strtoul(number + strlen("go1."), NULL, 10) : 0;
}

struct function_search {
	struct go_file *file;
	struct go_function systemstack, goexit, worker, worker_wrapper;
};

static bool name_matches(const char *name, const char *pattern)
{
	return pattern[strlen(pattern) - 1] == '.' ? starts_with(name, pattern) :
						     string_equal(name, pattern);
}

static bool find_function(const struct go_file *file, uint64_t address, uint8_t flags,
			  struct go_function *ret)
{
	struct go_function function;
	if (!go_table_find(file->table, address, &function) || (function.flags & flags) != flags ||
	    function.size > LARGEST_SPECIAL_FUNCTION)
		return false;
	*ret = function;
	return true;
}

static void add_if_special(struct function_search *search, const char *name, uint64_t address)
{
	struct go_file *file = search->file;
	array_for_each(known, known_functions) {
		struct go_special special = { .role = known->role };
		go_special_list *list =
			known->role < GO_SCHEDULER ? &file->claimed : &file->evidence;
		if (!name_matches(name, known->name) || list->count == MAX_SPECIALS ||
		    !find_function(file, address, known->flags, &special.function))
			continue;
		vector_push(list, special);
		if (special.role == GO_SYSTEMSTACK)
			search->systemstack = special.function;
	}
}

static void visit_function(void *context, const char *name, uint64_t address)
{
	struct function_search *search = context;
	struct go_file *file = search->file;
	struct go_function function;
	if (string_equal(name, file->abi->tls_function) &&
	    find_function(file, address, GO_ASSEMBLY, &function))
		file->tls =
			file->abi->read_tls_offset(go_function_code(file->base.image, &function));
	if (!starts_with(name, "runtime.") && !starts_with(name, "syscall."))
		return;
	add_if_special(search, name, address);
	if (string_equal(name, "runtime.goexit"))
		find_function(file, address, GO_OUTERMOST, &search->goexit);
	else if (string_equal(name, "runtime.gcBgMarkWorker"))
		find_function(file, address, 0, &search->worker);
	else if (starts_with(name, "runtime.gcBgMarkStartWorkers."))
		find_function(file, address, 0, &search->worker_wrapper);
}

// Visits the function's instructions, with `next` as the address after each.
#define for_each_transfer(transfer, next, file, function)                                       \
	for (uint64_t next = (function)->start;                                                 \
	     (file)->abi->arch->decode_transfer(go_function_code((file)->base.image, function), \
						next, &(transfer)) &&                           \
	     (next += (transfer).length);)

uint64_t go_address_after(const struct go_file *file, const struct go_function *function,
			  enum transfer_kind kind)
{
	struct transfer transfer;
	for_each_transfer(transfer, next, file, function) {
		if (transfer.kind == kind)
			return next;
	}
	return 0;
}

// The return address of the only call from `caller` to `callee`, or 0.
static uint64_t only_call(const struct go_file *file, const struct go_function *caller,
			  const struct go_function *callee)
{
	struct transfer transfer;
	uint64_t found = 0, count = 0;
	for_each_transfer(transfer, next, file, caller) {
		if (transfer.kind == TRANSFER_CALL && !transfer.is_indirect &&
		    transfer.target == callee->start) {
			found = next;
			count++;
		}
	}
	return count == 1 ? found : 0;
}

// The collector's background workers are the main users of the system stack. The runtime starts
// them in one place, and they leave their own stack in one place, so the code alone gives it.
static void find_worker_stack(struct go_file *file, const struct function_search *search)
{
	uint64_t in_worker = only_call(file, &search->worker, &search->systemstack);
	uint64_t in_wrapper = only_call(file, &search->worker_wrapper, &search->worker);
	uint64_t in_goexit = go_address_after(file, &search->goexit, TRANSFER_PLAIN);
	if (!in_worker || !in_goexit || (search->worker_wrapper.size && !in_wrapper))
		return;
	vector_push(&file->worker_stack, in_worker);
	if (in_wrapper)
		vector_push(&file->worker_stack, in_wrapper);
	vector_push(&file->worker_stack, in_goexit);
}

// A newer version is taken to be like the newest, and each pointer is checked before it is used.
static void choose_layout(struct go_file *file, unsigned minor)
{
	file->is_tested_version = minor >= OLDEST_MINOR && minor <= NEWEST_TESTED_MINOR;
	minor = file->is_tested_version ? minor : NEWEST_TESTED_MINOR;
	file->curg_at = minor < 25 ? GO_M_CURG_BEFORE_1_25 : GO_M_CURG;
	file->saved_lr_at = minor < 25 ? GO_G_SAVED_LR_BEFORE_1_25 : GO_G_SAVED_LR;
	file->cgo = minor < 22 ? file->abi->cgo_before_1_22 : file->abi->cgo;
}

struct runtime_file *go_file_probe(struct image *image)
{
	const struct go_abi *abi = go_abi_of(image_arch(image));
	const struct go_table *table = image_go_table(image);
	if (!abi || (!table && !image_section(image, ".noptrdata").bytes.size))
		return NULL;
	struct go_file *file = xmalloc(sizeof(*file));
	*file = (struct go_file){ .base.image = image, .table = table, .abi = abi };
	if (!table) {
		file->base.refusal = xasprintf(
			"its Go function table has an unknown format, so names may be missing and "
			"stacks truncated; sonde knows that of Go 1.%d to 1.%d",
			OLDEST_MINOR, NEWEST_TESTED_MINOR);
		return &file->base;
	}
	file->switch_points = xcalloc(1, sizeof(*file->switch_points));
	choose_layout(file, minor_version(image));
	struct function_search search = { file };
	go_table_each(table, visit_function, &search);
	if (file->is_tested_version)
		find_worker_stack(file, &search);
	return &file->base;
}

void go_file_release(struct runtime_file *base)
{
	struct go_file *file = (struct go_file *)base;
	if (file->switch_points)
		switch_point_map_free(file->switch_points);
	free(file->switch_points);
	vector_free(&file->claimed);
	vector_free(&file->evidence);
	vector_free(&file->worker_stack);
}

struct go_switch_point go_switch_point_at(const struct go_file *file,
					  const struct go_function *function, uint64_t pc)
{
	const struct go_switch_point *known = switch_point_map_get(file->switch_points, pc);
	if (likely(known))
		return *known;
	const struct arch *arch = file->abi->arch;
	struct code code = go_function_code(file->base.image, function);
	struct frame_layout layout = { 0 };
	struct go_switch_point point = {
		.is_back = arch->layout_from_epilogue(code, pc, &layout) &&
			   layout.cfa_register == arch->sp,
	};
	point.has_cfa = arch->layout_from_prologue(code, function->start, pc, &layout);
	point.cfa_register = layout.cfa_register;
	point.cfa_offset = layout.cfa_offset;
	return *switch_point_map_put(file->switch_points, pc) = point;
}
