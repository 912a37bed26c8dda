#include "runtime/python/natives.h"

#define INTERPRETER "_PyEval_EvalFrameDefault"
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

// A jump to another function's start may be a tail call, but no call goes to the middle of one.
static void add_branch(struct image *image, struct function_outline *outline,
		       const struct transfer *branch)
{
	struct image_range other;
	if (any_holds(&outline->parts, branch->target))
		return;
	if (branch->kind != TRANSFER_CALL && outline->parts.count < MAX_PARTS &&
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
		for (uint64_t pc = part.start; pc - part.start < MIN(part.size, MAX_FUNCTION_SIZE) &&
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

static bool calls(const struct function_outline *outline, uint64_t callee)
{
	vector_for_each(target, &outline->callees) {
		if (*target == callee)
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
		if (calls(&outline, print.start))
			return add_parts(natives, &outline.parts, ROLE_COLLECTOR);
		vector_for_each(callee, &outline.callees) {
			if (count < ARRAY_LEN(queue) && queue[next].calls < MAX_CALLS_TO_COLLECTOR)
				queue[count++] = (typeof(*queue)){ *callee, queue[next].calls + 1 };
		}
	}
}

// Compilers name the parts of a function by suffixes, such as .cold.
static void add_interpreter(void *context, const char *name, struct image_range range)
{
	python_natives *natives = context;
	if (strchr(".", name[strlen(INTERPRETER)]) && natives->count < MAX_PARTS)
		vector_push(natives, (struct python_native){ range, ROLE_INTERPRETER });
}

python_natives python_natives_find(struct image *image, bool needs_rare_paths)
{
	static const char *const compilers[] = {
		"Py_CompileStringObject",	"_PyAST_Compile",
		"PyAST_CompileObject",		"PyParser_ASTFromStringObject",
		"PyParser_ASTFromFileObject",
	};
	python_natives natives = { 0 };
	struct image_range range;
	image_each_symbol(image, INTERPRETER, add_interpreter, &natives);
	if (needs_rare_paths && natives.count == 1) {
		AUTO(outline_deinit)
		struct function_outline outline = outline_of(image, natives.items[0].range.start);
		add_parts(&natives, &outline.parts, ROLE_INTERPRETER);
	}
	find_collector(image, &natives);
	array_for_each(name, compilers) {
		if (image_find_export(image, *name, &range))
			vector_push(&natives, (struct python_native){ range, ROLE_COMPILER });
	}
	return natives;
}
