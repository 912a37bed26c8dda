#include "record/call_tally.h"

// Deeper contexts start afresh as truncated ones, or a long recursion would give quadratic output.
#define DEEPEST_CONTEXT 1024
#define MOST_RECENT 32768

static void resize_recent(struct call_tally *tally, size_t size)
{
	free(tally->recent);
	tally->recent = xcalloc(size, sizeof(*tally->recent));
	tally->recent_mask = size - 1;
}

void tally_init(struct call_tally *tally, size_t *spare_contexts)
{
	*tally = (struct call_tally){ 0 };
	tally->spare_contexts = spare_contexts;
	resize_recent(tally, 64);
	vector_resize(&tally->arcs, 1);
	vector_resize(&tally->totals, 1);
	for (uint32_t root = 0; root < CAPTURE_ROOT_LIMIT; root++)
		vector_push(&tally->contexts, (struct context){ .stack = root });
}

void tally_deinit(struct call_tally *tally)
{
	vector_for_each(context, &tally->contexts)
		*tally->spare_contexts += context->depth > 1;
	free(tally->recent);
	vector_free(&tally->arcs);
	vector_free(&tally->totals);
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
	}
	vector_push(&tally->arcs, (struct arc){ site, callee, *total });
	return *id = tally->arcs.count - 1;
}

static uint32_t find_context(struct call_tally *tally, uint32_t parent, uint32_t function)
{
	const struct context *outer = &tally->contexts.items[parent];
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
		vector_push(&tally->contexts, (struct context){ parent, function, depth });
	}
	return *id;
}

uint32_t tally_find_context(struct call_tally *tally, uint32_t parent, uint32_t function)
{
	if (tally->recent_mask < MIN(2 * tally->contexts.count, MOST_RECENT - 1))
		resize_recent(tally, 2 * (tally->recent_mask + 1));
	uint32_t context = find_context(tally, parent, function);
	*tally_recent(tally, parent, function) =
		(struct recent_context){ parent, function, context };
	return context;
}

static uint64_t take_inclusive(struct inclusive *inclusive, uint64_t now)
{
	uint64_t open_since = inclusive->depth ? now : 0, sum = inclusive->sum + open_since;
	inclusive->sum = -open_since;
	return sum;
}

static void credit_stubs(struct call_tally *tally)
{
	for (size_t index = 0; index < tally->contexts.count; index++) {
		struct context callee = tally->contexts.items[index];
		if (!callee.stub_calls)
			continue;
		uint32_t stub = find_context(tally, callee.parent, callee.stub);
		tally->contexts.items[stub].calls += callee.stub_calls;
		tally->contexts.items[stub].instructions +=
			callee.stub_calls * callee.stub_instructions;
		tally->contexts.items[index].stub_calls = 0;
	}
}

void tally_flush(struct call_tally *tally, struct recorder *recorder, uint32_t task)
{
	struct capture_writer *writer = recorder->writer;
	credit_stubs(tally);
	vector_for_each(arc, &tally->arcs) {
		uint64_t inclusive = take_inclusive(&arc->inclusive, tally->now);
		if (task && arc->site && (arc->calls || inclusive))
			CAPTURE_WRITE(
				writer, CAPTURE_ARC,
				.arc = { task, arc->site, arc->callee, arc->calls, inclusive });
		arc->calls = 0;
	}
	vector_for_each(total, &tally->totals) {
		uint64_t inclusive = take_inclusive(&total->inclusive, tally->now);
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
