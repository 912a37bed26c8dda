#include "runtime/v8/v8.h"

#include "runtime/v8/process.h"

#define MAX_CACHE_SIZE MIB(64)

static struct runtime_file *probe(struct image *image)
{
	if (!v8_is_in(image))
		return NULL;
	struct v8_file *file = xcalloc(1, sizeof(*file));
	file->base.refusal = v8_layout_init(&file->layout, image);
	if (file->base.refusal)
		return &file->base;
	file->builtins = v8_find_builtins(image);
	if (!file->builtins.bytes.size)
		file->base.refusal = xstrdup("V8's builtins were not found in it" V8_REMEDY);
	v8_symbols_init(&file->symbols, image);
	struct image_range sizes = file->symbols.bytecode_sizes;
	struct reader r = reader_at(image_bytes_from(image, sizes.start), 0);
	file->layout.bytecode_sizes =
		sizes.size ? reader_span(&r, sizes.size) :
			     v8_search_bytecode_sizes(image_section(image, ".rodata").bytes);
	return &file->base;
}

static void release(struct runtime_file *file)
{
	v8_symbols_deinit(&((struct v8_file *)file)->symbols);
}

static struct runtime *attach(const struct runtime *base)
{
	struct v8_process *v8 = xcalloc(1, sizeof(*v8));
	v8->base = *base;
	v8->file = (const struct v8_file *)base->file;
	v8->heap.layout = &v8->file->layout;
	v8->functions = (struct v8_functions){ &v8->base, &v8->heap };
	v8->codes.functions = &v8->functions;
	v8->unknown = runtime_marker(base, SCRIPT_UNKNOWN);
	v8->regexp = runtime_marker(base, "[regular expression]");
	v8->wasm = runtime_marker(base, "[WebAssembly]");
	v8->stub = runtime_function(
		base, (struct script_function){ .name = "[stub]", .is_runtime = true });
	v8->activities[V8_COLLECTING] = runtime_marker(base, SCRIPT_COLLECTOR);
	v8->activities[V8_COMPILING] = runtime_marker(base, SCRIPT_COMPILER);
	return &v8->base;
}

static void clear_caches(struct v8_process *v8)
{
	v8_codes_clear(&v8->codes);
	v8_functions_clear(&v8->functions);
}

static void detach(struct runtime *runtime)
{
	struct v8_process *v8 = (struct v8_process *)runtime;
	clear_caches(v8);
	v8_heap_deinit(&v8->heap);
	free(v8);
}

static bool claims(struct runtime *runtime, struct runtime_stack *stack, uint64_t address,
		   bool is_generated)
{
	const struct v8_process *v8 = (struct v8_process *)runtime;
	const struct unwind_request *request = stack->request;
	if (is_generated)
		return true;
	const struct unwind_mapping *mapping = request->find_mapping(request->context, address);
	return v8_is_builtin(v8, v8_address_in_file(v8, mapping, address));
}

static enum v8_activity activity_of(const struct v8_process *v8, const struct unwind_frame *frame)
{
	uint64_t address = v8_address_in_file(v8, frame->mapping, frame->pc - frame->is_return);
	return v8_activity_at(&v8->file->symbols, address);
}

// Neither the collector nor a compiler runs scripts, so only the native frames on top matter. A
// compiler may call the collector.
static void mark_activities(const struct v8_process *v8, struct frame_list *list)
{
	size_t natives = 0;
	while (natives < list->frames.count && !list->frames.items[natives].function)
		natives++;
	if (natives == list->frames.count)
		return;
	enum v8_activity current = V8_NO_ACTIVITY;
	for (size_t i = natives; i-- && current != V8_COLLECTING;) {
		enum v8_activity activity = activity_of(v8, &list->frames.items[i].native);
		if (activity == V8_NO_ACTIVITY || activity == current)
			continue;
		frame_list_insert_script(list, i + 1, v8->activities[activity], 0);
		current = activity;
	}
}

static void complete(struct runtime *runtime, struct runtime_stack *stack)
{
	struct v8_process *v8 = (struct v8_process *)runtime;
	mark_activities(v8, stack->list);
	if (v8->codes.size + v8->functions.size + v8->functions.scripts.size > MAX_CACHE_SIZE)
		clear_caches(v8);
}

const struct runtime_ops v8_runtime = {
	.language = "javascript",
	.max_lag_ns = 2 * NS_PER_MS,
	.remaps_its_code = true,
	.probe = probe,
	.release = release,
	.owns_function = v8_owns_function,
	.attach = attach,
	.detach = detach,
	.claims = claims,
	.step = v8_step,
	.complete = complete,
};
