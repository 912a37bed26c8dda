#include "exact/count/tally.h"

// Deeper contexts start afresh as truncated ones, or a long recursion would give quadratic output.
#define DEEPEST_CONTEXT 1024
#define MOST_CACHE_ENTRIES 65536

static void resize_cache(struct call_tally *tally, size_t count)
{
	size_t size = count * sizeof(struct call_cache_entry);
	free(tally->call_cache);
	tally->call_cache = memset(must_allocate(alloc_in_huge_pages(size)), 0, size);
	tally->cache_mask = count - 1;
}

void tally_init(struct call_tally *tally, size_t *spare_contexts)
{
	*tally = (struct call_tally){ 0 };
	tally->spare_contexts = spare_contexts;
	resize_cache(tally, 32);
	vector_resize(&tally->arcs, 1);
	vector_resize(&tally->totals, 1);
	vector_resize(&tally->activations_of, 1);
	for (uint32_t root = 0; root < CAPTURE_ROOT_LIMIT; root++)
		vector_push(&tally->contexts, (struct calling_context){ .stack = root });
}

void tally_deinit(struct call_tally *tally)
{
	vector_for_each(context, &tally->contexts)
		*tally->spare_contexts += context->depth > 1;
	free(tally->call_cache);
	run_count_map_free(&tally->jumps);
	vector_free(&tally->arcs);
	vector_free(&tally->totals);
	vector_free(&tally->activations_of);
	vector_free(&tally->contexts);
	id_map_free(&tally->arc_ids);
	id_map_free(&tally->total_ids);
	id_map_free(&tally->context_ids);
}

uint32_t tally_arc(struct call_tally *tally, uint32_t site, uint32_t callee)
{
	uint32_t *id = id_map_put(&tally->arc_ids, key_pair(site, callee));
	if (*id)
		return *id;
	uint32_t *total = id_map_put(&tally->total_ids, callee);
	if (!*total) {
		*total = tally->totals.count;
		vector_push(&tally->totals, (struct function_total){ callee });
		vector_push(&tally->activations_of, (struct activations){ 0 });
	}
	vector_push(&tally->arcs, (struct counted_arc){ site, callee, *total });
	return *id = tally->arcs.count - 1;
}

static uint32_t find_context(struct call_tally *tally, uint32_t parent, uint32_t function)
{
	const struct calling_context *outer = &tally->contexts.items[parent];
	if (outer->function == function)
		return parent;
	const uint32_t *known = id_map_get(&tally->context_ids, key_pair(parent, function));
	if (known)
		return *known;
	uint32_t depth = outer->depth + 1;
	if (depth > 1 && (!*tally->spare_contexts || depth > DEEPEST_CONTEXT)) {
		parent = CAPTURE_ROOT_TRUNCATED;
		depth = 1;
	}
	uint32_t *id = id_map_put(&tally->context_ids, key_pair(parent, function));
	if (!*id) {
		*id = tally->contexts.count;
		*tally->spare_contexts -= depth > 1;
		vector_push(&tally->contexts, (struct calling_context){ parent, function, depth });
	}
	return *id;
}

static void credit(struct call_tally *tally, const struct call_cache_entry *entry)
{
	struct counted_arc *arc = &tally->arcs.items[entry->place.arc];
	struct calling_context *context = &tally->contexts.items[entry->place.context];
	arc->calls += entry->calls;
	arc->inclusive += entry->time;
	tally->totals.items[arc->total].inclusive += entry->time;
	context->calls += entry->calls;
	context->instructions += entry->time;
	tally->contexts.items[entry_parent(entry)].instructions -= entry->time;
}

static void write_back(struct call_tally *tally, struct call_cache_entry *entry)
{
	struct plt_stub_cost stub = entry->stub;
	if (entry->calls || entry->time)
		credit(tally, entry);
	if (entry->calls && stub.function) {
		struct call_cache_entry through = *entry;
		through.place.arc = tally_arc(tally, entry_site(entry), stub.function);
		through.place.context = find_context(tally, entry_parent(entry), stub.function);
		through.time = entry->calls * stub.instructions;
		credit(tally, &through);
	}
	entry->calls = entry->time = 0;
}

static void write_back_all(struct call_tally *tally)
{
	for (size_t slot = 0; slot <= tally->cache_mask; slot++)
		write_back(tally, &tally->call_cache[slot]);
}

uint32_t tally_add_entry(struct call_tally *tally, struct call_cache_key key,
			 struct plt_stub_cost stub)
{
	if (tally->cache_mask < MIN(2 * tally->contexts.count, MOST_CACHE_ENTRIES - 1)) {
		write_back_all(tally);
		resize_cache(tally, 2 * (tally->cache_mask + 1));
	}
	uint32_t slot = tally_cache_slot(tally, key);
	struct call_cache_entry *entry = &tally->call_cache[slot];
	write_back(tally, entry);
	entry->key = key;
	entry->stub = stub;
	entry->place.arc = tally_arc(tally, entry_site(entry), entry_callee(entry));
	entry->place.context = find_context(tally, entry_parent(entry), entry_callee(entry));
	entry->total = tally->arcs.items[entry->place.arc].total;
	return slot;
}

static uint64_t take_inclusive(uint64_t *inclusive, bool is_open, uint64_t now)
{
	uint64_t open_since = is_open ? now : 0, sum = *inclusive + open_since;
	*inclusive = -open_since;
	return sum;
}

void tally_flush(struct call_tally *tally, struct recorder *recorder, uint32_t task)
{
	struct capture_writer *writer = recorder->writer;
	write_back_all(tally);
	vector_for_each(arc, &tally->arcs) {
		struct activations activations = tally->activations_of.items[arc->total];
		bool is_outermost =
			activations.depth && activations.outermost == arc - tally->arcs.items;
		uint64_t inclusive =
			take_inclusive(&arc->inclusive, is_outermost || arc->depth, tally->now);
		if (task && arc->site && (arc->calls || inclusive))
			CAPTURE_WRITE(
				writer, CAPTURE_ARC,
				.arc = { task, arc->site, arc->callee, arc->calls, inclusive });
		arc->calls = 0;
	}
	vector_for_each(total, &tally->totals) {
		bool is_open = tally->activations_of.items[total - tally->totals.items].depth;
		uint64_t inclusive = take_inclusive(&total->inclusive, is_open, tally->now);
		if (task && inclusive)
			CAPTURE_WRITE(writer, CAPTURE_TOTAL,
				      .total = { task, total->function, inclusive });
	}
	vector_for_each(context, &tally->contexts) {
		if (task && context->depth && !context->stack)
			context->stack = stacks_add_frame(
				&recorder->stacks, tally->contexts.items[context->parent].stack,
				context->function);
		if (task && context->depth && (context->calls || context->instructions))
			CAPTURE_WRITE(writer, CAPTURE_CONTEXT,
				      .context = { task, context->stack, context->calls,
						   context->instructions });
		context->calls = context->instructions = 0;
	}
}
