#include "exact/count/call_tally.h"

// Deeper contexts start afresh as truncated ones, or a long recursion would give quadratic output.
#define DEEPEST_CONTEXT 1024
#define MOST_ROUTES 65536

static void resize_routes(struct call_tally *tally, size_t count)
{
	size_t size = count * sizeof(struct route);
	free(tally->routes);
	tally->routes = memset(must_allocate(alloc_in_huge_pages(size)), 0, size);
	tally->route_mask = count - 1;
}

void tally_init(struct call_tally *tally, size_t *spare_contexts)
{
	*tally = (struct call_tally){ 0 };
	tally->spare_contexts = spare_contexts;
	resize_routes(tally, 32);
	vector_resize(&tally->arcs, 1);
	vector_resize(&tally->totals, 1);
	vector_resize(&tally->nestings, 1);
	for (uint32_t root = 0; root < CAPTURE_ROOT_LIMIT; root++)
		vector_push(&tally->contexts, (struct context){ .stack = root });
}

void tally_deinit(struct call_tally *tally)
{
	vector_for_each(context, &tally->contexts)
		*tally->spare_contexts += context->depth > 1;
	free(tally->routes);
	count_map_free(&tally->jumps);
	vector_free(&tally->arcs);
	vector_free(&tally->totals);
	vector_free(&tally->nestings);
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
		vector_push(&tally->nestings, (struct nesting){ 0 });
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

static void credit(struct call_tally *tally, const struct route *route)
{
	struct arc *arc = &tally->arcs.items[route->place.arc];
	struct context *context = &tally->contexts.items[route->place.context];
	arc->calls += route->calls;
	arc->inclusive += route->time;
	tally->totals.items[arc->total].inclusive += route->time;
	context->calls += route->calls;
	context->instructions += route->time;
	tally->contexts.items[route_parent(route)].instructions -= route->time;
}

static void settle_route(struct call_tally *tally, struct route *route)
{
	struct stub stub = route->stub;
	if (route->calls || route->time)
		credit(tally, route);
	if (route->calls && stub.function) {
		struct route through = *route;
		through.place.arc = tally_arc(tally, route_site(route), stub.function);
		through.place.context = find_context(tally, route_parent(route), stub.function);
		through.time = route->calls * stub.instructions;
		credit(tally, &through);
	}
	route->calls = route->time = 0;
}

static void settle_routes(struct call_tally *tally)
{
	for (size_t slot = 0; slot <= tally->route_mask; slot++)
		settle_route(tally, &tally->routes[slot]);
}

uint32_t tally_add_route(struct call_tally *tally, struct route_key key, struct stub stub)
{
	if (tally->route_mask < MIN(2 * tally->contexts.count, MOST_ROUTES - 1)) {
		settle_routes(tally);
		resize_routes(tally, 2 * (tally->route_mask + 1));
	}
	uint32_t slot = tally_route_slot(tally, key);
	struct route *route = &tally->routes[slot];
	settle_route(tally, route);
	route->key = key;
	route->stub = stub;
	route->place.arc = tally_arc(tally, route_site(route), route_callee(route));
	route->place.context = find_context(tally, route_parent(route), route_callee(route));
	route->total = tally->arcs.items[route->place.arc].total;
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
	settle_routes(tally);
	vector_for_each(arc, &tally->arcs) {
		struct nesting nesting = tally->nestings.items[arc->total];
		bool is_outermost = nesting.depth && nesting.outermost == arc - tally->arcs.items;
		uint64_t inclusive =
			take_inclusive(&arc->inclusive, is_outermost || arc->depth, tally->now);
		if (task && arc->site && (arc->calls || inclusive))
			CAPTURE_WRITE(
				writer, CAPTURE_ARC,
				.arc = { task, arc->site, arc->callee, arc->calls, inclusive });
		arc->calls = 0;
	}
	vector_for_each(total, &tally->totals) {
		bool is_open = tally->nestings.items[total - tally->totals.items].depth;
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
