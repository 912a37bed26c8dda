// A profile as a flame graph, coloured by the kind of code.
#include "profile/waits.h"
#include "view/export/writer.h"
#include "view/facts/facts.h"
#include "view/facts/origin.h"
#include "view/flame/flame.h"
#include "view/text/amount.h"

#define MAX_NOTES 4

// Besides functions, the tree has these items.
#define ITEM_WAITING UINT32_MAX
#define ITEM_PROCESS (1U << 31) // plus the id of one of its tasks

// The colours before these are those of enum origin.
enum {
	COLOUR_WAITING = ORIGIN_NONE + 1,
	COLOUR_TRUNCATED,
};

static const struct flame_colour colours[] = {
	[ORIGIN_PROGRAM] = { "program", "program" },
	[ORIGIN_LIBRARY] = { "library", "library" },
	[ORIGIN_GENERATED] = { "generated", "generated code" },
	[ORIGIN_KERNEL] = { "kernel", "kernel" },
	[ORIGIN_RUNTIME] = { "runtime", "runtime" },
	[ORIGIN_LANGUAGE + LANGUAGE_PYTHON] = { "python", "Python" },
	[ORIGIN_LANGUAGE + LANGUAGE_JAVA] = { "java", "Java" },
	[ORIGIN_LANGUAGE + LANGUAGE_JAVASCRIPT] = { "javascript", "JavaScript" },
	[ORIGIN_LANGUAGE + LANGUAGE_GO] = { "go", "Go" },
	[ORIGIN_LANGUAGE + LANGUAGE_OTHER] = { "script", "script" },
	[COLOUR_WAITING] = { "waiting", "waiting" },
	[COLOUR_TRUNCATED] = { "truncated", "callers unknown" },
	[ORIGIN_NONE] = { "other", "not code" },
};

struct graph_context {
	const struct profile *profile;
	const struct tree *tree;
};

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t item)
{
	vector_push(&tree->nodes, (struct tree_node){ .parent = parent, .item = item });
	return tree->nodes.count - 1;
}

// Builds a tree with a node for each process, copying the call paths of each below its node.
struct tree_copier {
	const struct tree *calls;
	struct tree tree;
	struct id_map processes; // by name
	struct id_map copies; // by the node of a process, and a node of `calls`
	VECTOR(uint32_t) path;
};

static uint32_t copy_path(struct tree_copier *g, uint32_t process, uint32_t node)
{
	const struct tree_node *nodes = g->calls->nodes.items;
	const uint32_t *known = NULL;
	for (; node && !(known = id_map_get(&g->copies, key_pair(process, node)));
	     node = nodes[node].parent)
		vector_push(&g->path, node);
	uint32_t copy = known ? *known : process;
	while (g->path.count) {
		node = g->path.items[--g->path.count];
		copy = add_node(&g->tree, copy, nodes[node].item);
		*id_map_put(&g->copies, key_pair(process, node)) = copy;
	}
	return copy;
}

// The stacks of a waker such as [timer] start with its name already.
static bool is_in_process(const struct profile *profile, const struct profile_entry *entry)
{
	return !entry->is_waker || profile->tasks.items[entry->task].pid;
}

static struct tree tree_by_process(const struct profile *profile)
{
	AUTO(tree_free) struct tree calls = tree_of_calls(profile, (struct tree_shape){ 0 });
	struct tree_copier g = { &calls };
	add_node(&g.tree, 0, 0);
	vector_for_each(entry, &profile->entries) {
		const char *name = profile->tasks.items[entry->task].process_comm;
		uint32_t *process = id_map_put(&g.processes, (uintptr_t)name);
		if (!*process && is_in_process(profile, entry))
			*process = add_node(&g.tree, 0, ITEM_PROCESS + entry->task);
		uint32_t node = copy_path(&g, *process, calls.node_of_stack[entry->stack]);
		sum_add(&g.tree.nodes.items[node].self, entry->sum);
		g.tree.nodes.items[node].calls += entry->calls;
	}
	struct tree_node *nodes = g.tree.nodes.items;
	for (size_t i = g.tree.nodes.count - 1; i > 0; i--) {
		sum_add(&nodes[i].total, nodes[i].self);
		sum_add(&nodes[nodes[i].parent].total, nodes[i].total);
	}
	id_map_free(&g.processes);
	id_map_free(&g.copies);
	vector_free(&g.path);
	return g.tree;
}

static bool has_several_programs(const struct profile *profile)
{
	const char *first = NULL;
	vector_for_each(entry, &profile->entries) {
		if (!is_in_process(profile, entry))
			continue;
		const char *name = profile->tasks.items[entry->task].process_comm;
		first = first ?: name;
		if (name != first)
			return true;
	}
	return false;
}

// Time off the CPU gets a frame of its own, below the function that waited.
static void add_waits(struct tree *tree)
{
	for (size_t i = tree->nodes.count - 1; i > 0; i--) {
		struct sum self = tree->nodes.items[i].self;
		if (!self.waiting_samples)
			continue;
		add_node(tree, i, ITEM_WAITING);
		vector_last(&tree->nodes)->total = sum_waiting(self);
	}
}

static void name_item(const struct profile *profile, uint32_t item, struct flame_label *label)
{
	label->colour = item == ITEM_WAITING ? COLOUR_WAITING : ORIGIN_NONE;
	if (!item || item == ITEM_WAITING) {
		buffer_puts(&label->name, item ? "[waiting]" : "all");
	} else if (item >= ITEM_PROCESS) {
		buffer_puts(&label->name, profile->tasks.items[item - ITEM_PROCESS].process_comm);
	} else {
		const struct profile_function *function = &profile->functions.items[item];
		buffer_puts(&label->name, function->name);
		if (function->qualifier)
			buffer_printf(&label->name, " (%s)", function->qualifier);
		label->image = profile_where(profile, function);
		label->language = function->language;
		label->colour =
			item == PROFILE_TRUNCATED ? COLOUR_TRUNCATED : origin_of(profile, function);
	}
}

static void describe(const void *context, uint32_t index, struct flame_label *label)
{
	const struct graph_context *subject = context;
	const struct profile_facts *facts = &subject->profile->facts;
	const struct tree_node *node = &subject->tree->nodes.items[index];
	struct sum whole = subject->tree->nodes.items[0].total;
	struct buffer *out = &label->details;
	name_item(subject->profile, node->item, label);

	buffer_printf(out, "%s, ", phrase_percent(sum_percent(node->total, whole)).text);
	amount_put(out, facts, node->total.weight);
	if (!facts->measure.is_count)
		buffer_printf(out, ", %s",
			      phrase_counted(node->total.samples, facts->measure.short_item).text);
	if (node->calls)
		buffer_printf(out, ", %s", phrase_counted(node->calls, "call").text);
	if (node->self.samples)
		buffer_printf(out, "; self %s",
			      phrase_percent(sum_percent(node->self, whole)).text);
	if (node->total.waiting_samples && !facts->shows_wakers)
		buffer_printf(out, "; waiting %s",
			      phrase_percent(sum_percent(sum_waiting(node->total), whole)).text);
}

struct error *svg_write(struct output *out, const struct profile *profile, struct buffer *notes)
{
	AUTO(tree_free)
	struct tree tree = has_several_programs(profile) ?
				   tree_by_process(profile) :
				   tree_of_calls(profile, (struct tree_shape){ 0 });
	if (waits_get_frame(profile))
		add_waits(&tree);
	AUTO_BUFFER struct buffer header = { 0 };
	facts_put_header(&header, &flame_screen, profile, MAX_NOTES);
	if (!profile_form(profile)->has_stacks)
		buffer_puts(notes, "a trace of branches has no stacks, so the graph is flat; "
				   "`sonde calls` records them");
	AUTO_FREE char *title = xasprintf("%s%s", profile->facts.shows_wakers ? "Wakers: " : "",
					  profile->facts.meta.command);
	flame_write(out, &(struct flame){ .tree = &tree,
					  .title = title,
					  .header = buffer_text(&header),
					  .colours = colours,
					  .describe = describe,
					  .context = &(struct graph_context){ profile, &tree } });
	return NULL;
}
