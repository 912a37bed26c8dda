#include "runtime/v8/symbols.h"

#define INTERNAL "_ZN2v88internal"

// The starts of mangled names in that namespace.
static const struct {
	const char *prefix;
	enum v8_activity activity;
} entry_points[] = {
	{ "4Heap14CollectGarbage", V8_COLLECTING },
	{ "4Heap17CollectAllGarbage", V8_COLLECTING },
	{ "4Heap23StartIncrementalMarking", V8_COLLECTING },
	{ "4Heap24PerformGarbageCollection", V8_COLLECTING },
	{ "7Sweeper", V8_COLLECTING },
	{ "18IncrementalMarking4Step", V8_COLLECTING },
	{ "18IncrementalMarking19AdvanceOnAllocation", V8_COLLECTING },
	{ "18IncrementalMarking8Observer", V8_COLLECTING },
	{ "8Compiler", V8_COMPILING },
	{ "11Deoptimizer", V8_COMPILING },
	{ "14CodeSerializer", V8_COMPILING },
	{ "10RegExpImpl7Compile", V8_COMPILING },
	{ "10RegExpImpl15CompileIrregexp", V8_COMPILING },
	{ "27OptimizingCompileDispatcher", V8_COMPILING },
	{ "8baseline21BaselineBatchCompiler", V8_COMPILING },
	{ "6maglev26MaglevConcurrentDispatcher", V8_COMPILING },
	{ "4wasm10WasmEngine11SyncCompile", V8_COMPILING },
	{ "4wasm11CompileLazy", V8_COMPILING },
};

static void add_symbol(void *context, const char *name, struct image_range range)
{
	struct v8_symbols *symbols = context;
	name += strlen(INTERNAL);
	if (string_equal(name, "11interpreter9Bytecodes14kBytecodeSizesE"))
		symbols->bytecode_sizes = range;
	array_for_each(entry, entry_points) {
		if (name[0] == entry->prefix[0] && name[1] == entry->prefix[1] &&
		    starts_with(name, entry->prefix))
			vector_push(&symbols->activities,
				    (struct v8_activity_range){ range.start, range.size,
								entry->activity });
	}
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct v8_activity_range *)a)->start,
		       ((const struct v8_activity_range *)b)->start);
}

void v8_symbols_init(struct v8_symbols *symbols, const struct image *image)
{
	image_each_symbol(image, INTERNAL, add_symbol, symbols);
	vector_sort(&symbols->activities, compare_starts);
}

void v8_symbols_deinit(struct v8_symbols *symbols)
{
	vector_free(&symbols->activities);
}

enum v8_activity v8_activity_at(const struct v8_symbols *symbols, uint64_t address)
{
	const struct v8_activity_range *all = symbols->activities.items;
	size_t after = partition_point(i, symbols->activities.count, all[i].start <= address);
	if (!after || address - all[after - 1].start >= all[after - 1].size)
		return V8_NO_ACTIVITY;
	return all[after - 1].activity;
}

// Mangled, these are the namespaces of V8 and Node, and of the templates that they instantiate.
static const char *const own_namespaces[] = { "2v8",	  "4node", "5cppgc", "4heap",
					      "7unibrow", "4absl", "St",     "9__gnu_cxx" };
static const char *const own_prefixes[] = { "Builtins_", "v8_", "napi_", "node_",
					    "PushAllRegistersAndIterateStack" };

// A stripped build has its libraries in other files, so code with no name is the runtime's.
bool v8_owns_function(const char *name)
{
	if (!name)
		return true;
	array_for_each(prefix, own_prefixes) {
		if (starts_with(name, *prefix))
			return true;
	}
	if (!starts_with(name, "_Z"))
		return false;
	// Skip the marks of nested, local and const names, and of thunks with their offsets.
	name += strlen("_Z");
	if (starts_with(name, "Th"))
		name += strcspn(name, "N");
	name += strspn(name, "ZNKL");
	array_for_each(prefix, own_namespaces) {
		if (starts_with(name, *prefix))
			return true;
	}
	return false;
}
