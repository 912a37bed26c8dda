// The call graph between functions. Totals come from the stacks, and calls from exact counts.
#include "profile/sum/walk.h"
#include "view/sql/fill.h"

struct edge {
	uint32_t caller, callee;
	uint32_t open; // how often it is in the current stack
	uint64_t total, weight, calls;
};

struct graph {
	const struct profile *profile;
	VECTOR(struct edge) edges;
	struct id_map numbers; // by both functions: an index, plus one
	// The edges of the current stack in the same form, with a 0 before those of each frame.
	VECTOR(uint32_t) path;
};

static struct edge *find_edge(struct graph *graph, uint32_t caller, uint32_t callee)
{
	uint32_t *number = id_map_put(&graph->numbers, key_pair(caller, callee));
	if (!*number) {
		vector_push(&graph->edges, (struct edge){ caller, callee });
		*number = graph->edges.count;
	}
	return &graph->edges.items[*number - 1];
}

static void enter_frame(struct graph *graph, struct profile_stack stack, const struct sum *total)
{
	const struct profile_place *places = graph->profile->places.items;
	uint32_t above = stack.parent == CAPTURE_ROOT_TRUNCATED ?
				 PROFILE_TRUNCATED :
				 profile_leaf(graph->profile, stack.parent)->function;
	vector_push(&graph->path, 0);
	for (uint32_t place = stack.place; place; place = places[place].outer) {
		uint32_t caller = places[places[place].outer].function ?: above;
		if (!caller)
			break;
		struct edge *edge = find_edge(graph, caller, places[place].function);
		vector_push(&graph->path, edge - graph->edges.items + 1);
		if (edge->open++)
			continue; // recursion counts once
		edge->total += total->samples;
		edge->weight += total->weight;
	}
}

static void visit(void *context, uint32_t stack, const struct sum *total, bool entering)
{
	struct graph *graph = context;
	if (entering)
		return enter_frame(graph, graph->profile->stacks.items[stack], total);
	for (uint32_t number; (number = graph->path.items[--graph->path.count]);)
		graph->edges.items[number - 1].open--;
}

static void add_calls(struct graph *graph, uint32_t site, uint32_t target, uint64_t calls)
{
	uint32_t caller = profile_real_function(graph->profile, site) ?: PROFILE_TRUNCATED;
	find_edge(graph, caller, profile_real_function(graph->profile, target))->calls += calls;
}

void fill_edges(struct inserter *rows, struct filling *filling)
{
	const struct profile *profile = filling->profile;
	struct graph graph = { profile };
	walk_stacks(profile, visit, &graph);
	vector_for_each(arc, &profile->exact.arcs)
		add_calls(&graph, arc->site, arc->callee, arc->calls);
	vector_for_each(branch, &profile->exact.branches) {
		if (branch->kind == CAPTURE_BRANCH_CALL)
			add_calls(&graph, branch->from, branch->to, branch->count);
	}
	vector_for_each(edge, &graph.edges) {
		insert_number(rows, edge->caller);
		insert_number(rows, edge->callee);
		insert_nonzero(rows, edge->total);
		insert_if(rows, edge->total, edge->weight);
		insert_nonzero(rows, edge->calls);
	}
	vector_free(&graph.edges);
	id_map_free(&graph.numbers);
	vector_free(&graph.path);
}
