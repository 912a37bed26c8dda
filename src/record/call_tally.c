#include "record/call_tally.h"

// Deeper contexts start afresh as truncated ones, or a long recursion would give quadratic output.
#define DEEPEST_CONTEXT 1024

void tally_init(struct call_tally *tally, size_t *spare_contexts)
{
	*tally = (struct call_tally){ 0 };
	tally->spare_contexts = spare_contexts;
	vector_resize(&tally->arcs, 1);
	vector_resize(&tally->totals, 1);
	for (uint32_t root = 0; root < CAPTURE_ROOT_LIMIT; root++)
		vector_push(&tally->contexts, (struct context){ .stack = root });
}

void tally_deinit(struct call_tally *tally)
{
	vector_for_each(context, &tally->contexts)
		*tally->spare_contexts += context->depth > 1;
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

uint32_t tally_find_context(struct call_tally *tally, uint32_t parent, uint32_t function)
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

static uint64_t take_inclusive(struct inclusive *inclusive, uint64_t now)
{
	uint64_t sum = inclusive->sum + (inclusive->depth ? now - inclusive->opened_at : 0);
	inclusive->sum = 0;
	inclusive->opened_at = now;
	return sum;
}

void tally_flush(struct call_tally *tally, struct recorder *recorder, uint32_t task)
{
	struct capture_writer *writer = recorder->writer;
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
