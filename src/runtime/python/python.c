#include "runtime/python/python.h"

#include "runtime/python/merge.h"

struct python_file {
	struct runtime_file file;
	struct python_build build;
	bool has_natives; // they are found for the first stack
	python_natives natives;
};

struct python {
	struct runtime runtime;
	struct python_build build; // with run-time addresses
	struct python_codes codes;
	python_states states;
	python_items items;
	struct frame_list scratch;
};

static struct runtime_file *probe(struct image *image)
{
	struct python_file file = { 0 };
	if (!python_recognise(image, &file.build, &file.file.refusal))
		return NULL;
	return xmemdup(&file, sizeof(file));
}

static void release(struct runtime_file *file)
{
	vector_free(&((struct python_file *)file)->natives);
}

static bool owns_function(const char *name UNUSED)
{
	return true;
}

static struct runtime *attach(const struct runtime *base)
{
	struct python *python = xmalloc(sizeof(*python));
	*python = (struct python){
		.runtime = *base,
		.build = ((const struct python_file *)base->file)->build,
		.codes = { &python->runtime, &python->build },
	};
	struct python_request *request = &python->build.request;
	request->runtime += base->bias;
	request->code_type += request->code_type ? base->bias : 0;
	return &python->runtime;
}

static void detach(struct runtime *runtime)
{
	struct python *python = (struct python *)runtime;
	python_codes_deinit(&python->codes);
	vector_free(&python->states);
	vector_free(&python->items);
	vector_free(&python->scratch.frames);
	free(python);
}

static void request(const struct runtime *runtime, struct runtime_request *ret)
{
	ret->python = ((const struct python *)runtime)->build.request;
}

static const python_natives *natives_of(const struct python *python)
{
	struct python_file *file = (struct python_file *)python->runtime.file;
	bool counts_entries = file->build.request.layout.entries == ENTRIES_EVERY_FRAME;
	if (!file->has_natives)
		file->natives = python_natives_find(file->file.image, counts_entries);
	file->has_natives = true;
	return &file->natives;
}

// Just after an exec, the programs may still have had the request of the old program.
static void take_payload(struct python *python, struct span payload)
{
	python_items *items = &python->items;
	vector_resize(items, payload.size / sizeof(*items->items));
	struct reader r = reader_at(payload, 0);
	vector_for_each(item, items)
		reader_copy(&r, item, sizeof(*item));
	const struct python_item *last = items->count ? vector_last(items) : NULL;
	if (last && last->kind == ITEM_END && last->address != python->build.request.runtime)
		items->count = 0;
}

static void complete(struct runtime *runtime, struct runtime_stack *stack)
{
	struct python *python = (struct python *)runtime;
	struct frame_list *list = stack->list;
	struct python_merge merge = { &python->codes, natives_of(python), stack, &python->items,
				      &python->scratch };
	take_payload(python, stack->payload);
	// Most threads without a call of the interpreter have no thread state to find.
	bool may_have_frames = python->items.count || !list->whole || !merge.natives->count ||
			       python_count_entries(&merge);
	if (!may_have_frames)
		return;
	if (!python->items.count && stack->is_stopped) {
		python_walk_thread(&python->states, &python->build.request, stack, &python->items);
		list->uses_stop = true;
	}
	// A sleeping thread has no thread pointer until it has been stopped once.
	list->needs_stop |= !python->items.count && !(stack->is_stopped && stack->thread_pointer);
	python_merge_frames(&merge);
}

const struct runtime_ops python_runtime = {
	.language = "python",
	.probe = probe,
	.release = release,
	.owns_function = owns_function,
	.attach = attach,
	.detach = detach,
	.request = request,
	.complete = complete,
};
