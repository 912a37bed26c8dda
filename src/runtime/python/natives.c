#include "runtime/python/natives.h"

#define MAX_SYMBOLS 32
#define MAX_PARTS 8 // of one function
#define MAX_FUNCTION_SIZE MIB(1)
#define MAX_CALLS_TO_COLLECTOR 3
#define MAX_FUNCTIONS_SEARCHED 64

typedef VECTOR(struct image_range) range_list;

// A function, as far as its branches show it.
struct function_outline {
	range_list parts; // the first has its entry
	VECTOR(uint64_t) callees;
};

static void outline_deinit(struct function_outline *outline)
{
	vector_free(&outline->parts);
	vector_free(&outline->callees);
}

static bool any_holds(const range_list *ranges, uint64_t address)
{
	vector_for_each(range, ranges) {
		if (address - range->start < range->size)
			return true;
	}
	return false;
}

// A shared library calls even its own exports through the PLT.
static uint64_t resolve_stub(struct image *image, uint64_t address)
{
	struct code plt = image_plt(image, address);
	struct image_range range;
	uint64_t slot;
	const char *name = NULL;
	if (plt.bytes.size &&
	    image_arch(image)->find_plt_stub(plt, address, &range.start, &range.size, &slot))
		name = image_import(image, slot);
	return name && image_find_export(image, name, &range) ? range.start : address;
}

// A jump to another function's start may be a tail call, but no call goes to the middle of one.
static void add_branch(struct image *image, struct function_outline *outline,
		       const struct transfer *branch)
{
	struct image_range other;
	if (any_holds(&outline->parts, branch->target))
		return;
	if (branch->kind != TRANSFER_CALL && outline->parts.count < MAX_PARTS &&
	    !image_plt(image, branch->target).bytes.size &&
	    image_cfi_range(image, branch->target, &other) &&
	    (other.start != branch->target || branch->kind == TRANSFER_CONDITIONAL))
		vector_push(&outline->parts, other);
	else
		vector_push(&outline->callees, branch->target);
}

static struct function_outline outline_of(struct image *image, uint64_t entry)
{
	struct function_outline outline = { 0 };
	struct image_range part;
	if (image_cfi_range(image, entry, &part) && part.start == entry)
		vector_push(&outline.parts, part);
	for (size_t i = 0; i < outline.parts.count; i++) {
		part = outline.parts.items[i];
		struct code code = image_code(image, part.start);
		struct transfer next;
		for (uint64_t pc = part.start;
		     pc - part.start < MIN(part.size, MAX_FUNCTION_SIZE) &&
		     image_arch(image)->decode_transfer(code, pc, &next);
		     pc += next.length) {
			if (next.target && !next.is_indirect)
				add_branch(image, &outline, &next);
		}
	}
	return outline;
}

static void add_parts(python_natives *natives, const range_list *parts, enum python_role role)
{
	vector_for_each(part, parts)
		vector_push(natives, (struct python_native){ *part, role });
}

static bool calls(struct image *image, const struct function_outline *outline, uint64_t callee)
{
	vector_for_each(target, &outline->callees) {
		if (resolve_stub(image, *target) == callee)
			return true;
	}
	return false;
}

// The collector's main function is static. It is the nearest one to PyGC_Collect() that can print
// the statistics of gc.DEBUG_STATS.
static void find_collector(struct image *image, python_natives *natives)
{
	struct image_range start, print;
	if (!image_find_symbol(image, "PyGC_Collect", &start) ||
	    !image_find_symbol(image, "PySys_WriteStderr", &print))
		return;
	struct {
		uint64_t entry;
		unsigned calls;
	} queue[MAX_FUNCTIONS_SEARCHED] = { { start.start } };
	for (size_t next = 0, count = 1; next < count; next++) {
		AUTO(outline_deinit)
		struct function_outline outline = outline_of(image, queue[next].entry);
		if (calls(image, &outline, print.start))
			return add_parts(natives, &outline.parts, ROLE_COLLECTOR);
		vector_for_each(callee, &outline.callees) {
			if (count < ARRAY_LEN(queue) && queue[next].calls < MAX_CALLS_TO_COLLECTOR)
				queue[count++] = (typeof(*queue)){ resolve_stub(image, *callee),
								   queue[next].calls + 1 };
		}
	}
}

struct symbol_search {
	python_natives *natives;
	enum python_role role;
};

static void add_symbol(void *context, const char *name UNUSED, struct image_range range)
{
	const struct symbol_search *search = context;
	if (search->natives->count < MAX_SYMBOLS && !python_role_at(search->natives, range.start))
		vector_push(search->natives, (struct python_native){ range, search->role });
}

// Symbols are matched by prefix, since compilers name a function's parts by suffixes such as .cold.
python_natives python_natives_find(struct image *image, bool needs_rare_paths)
{
	static const struct {
		const char *prefix;
		enum python_role role;
	} others[] = {
		{ "collect.", ROLE_COLLECTOR }, // clones, which PyGC_Collect() may not call
		{ "Py_CompileString", ROLE_COMPILER }, { "_Py_CompileString", ROLE_COMPILER },
		{ "PyAST_Compile", ROLE_COMPILER },    { "_PyAST_Compile", ROLE_COMPILER },
		{ "PyParser_AST", ROLE_COMPILER },     { "_PyParser_AST", ROLE_COMPILER },
	};
	python_natives natives = { 0 };
	image_each_symbol(image, "_PyEval_EvalFrameDefault", add_symbol,
			  &(struct symbol_search){ &natives, ROLE_INTERPRETER });
	if (needs_rare_paths && natives.count == 1) {
		AUTO(outline_deinit)
		struct function_outline outline = outline_of(image, natives.items[0].range.start);
		add_parts(&natives, &outline.parts, ROLE_INTERPRETER);
	}
	find_collector(image, &natives);
	array_for_each(other, others)
		image_each_symbol(image, other->prefix, add_symbol,
				  &(struct symbol_search){ &natives, other->role });
	return natives;
}
