#include "compat/report/model.h"

#include "compat/report/sample_filter.h"
#include "profile/sum/arcs.h"
#include "profile/sum/groups.h"

// The indexes of the entries of one slice that have the same owner and column.
struct entry_group {
	uint32_t *items; // a VECTOR
	size_t count, capacity;
};

// The maps hold an index plus one. An entry's owner is a number for all that decides the modules of
// its frames: the program, the --separate setting and, with `by_thread`, the thread.
struct model_builder {
	struct op_model *model;
	struct key_map modules, functions, addresses;
	struct id_map symbols, arcs;

	// For the current event.
	const struct selected_event *event;
	bool is_before;
	struct key_map owners;
	struct id_map known; // symbols, by owner and function of the profile
	uint32_t *arc_items; // see find_arc_items()

	// For the current entry.
	const struct attribution *attribution;
	uint32_t owner, pid, tid, column;
};

static void builder_deinit(struct model_builder *b)
{
	key_map_free(&b->modules);
	key_map_free(&b->functions);
	key_map_free(&b->addresses);
	id_map_free(&b->symbols);
	id_map_free(&b->arcs);
}

static const char *intern(struct model_builder *b, const char *text)
{
	return string_set_intern(&b->model->strings, text);
}

// A difference matches images by base name, since two builds are often in different folders.
static uintptr_t identity_of(struct model_builder *b, const char *path)
{
	const struct op_model *model = b->model;
	bool by_name = model->is_difference && !model->request.by_full_path;
	return (uintptr_t)intern(b, by_name ? base_name(path) : path);
}

static uint32_t find_module(struct model_builder *b, const struct profile_image *image)
{
	struct op_model *model = b->model;
	const char *app = attribution_app(b->attribution, image);
	if (model->request.by_thread)
		app = b->attribution->program;
	else if (model->columns.merge & MERGE_LIB)
		app = image->path;
	struct key key = { identity_of(b, app), identity_of(b, image->path),
			   key_pair(b->pid, b->tid) };
	struct op_module module = { intern(b, app), intern(b, image->path), b->pid, b->tid };
	return find_or_add_index(&model->modules, key_map_put(&b->modules, key), module);
}

// Equal for the profile's functions that OProfile shows as one.
static struct key function_key(struct model_builder *b, uint32_t id)
{
	const struct profile *profile = b->event->profile;
	const struct profile_function *recorded = &profile->functions.items[id];
	struct key key = { identity_of(b, profile->images.items[recorded->image].path) };
	if (!recorded->mangled)
		return key;
	key.b = (uintptr_t)intern(b, recorded->name);
	// Functions with one name differ in where they are declared, but that moves between builds.
	if (recorded->file && !b->model->is_difference)
		key.c = key_pair(string_set_add(&b->model->strings, base_name(recorded->file)),
				 recorded->line);
	return key;
}

static struct op_function describe_function(struct model_builder *b, uint32_t id)
{
	const struct profile *profile = b->event->profile;
	const struct profile_function *recorded = &profile->functions.items[id];
	struct op_function added = {
		.name = intern(b, selection_symbol_name(profile, id)),
		.is_wanted = selection_wants(b->model->selection->options, profile, id),
		.event = b->event,
		.id = id,
	};
	if (recorded->mangled) {
		added.file = intern(b, recorded->file);
		added.line = recorded->line;
		added.start = recorded->start;
	}
	return added;
}

// The symbol for a place in the stack of the current entry.
static uint32_t find_symbol(struct model_builder *b, uint32_t place)
{
	struct op_model *model = b->model;
	const struct profile *profile = b->event->profile;
	uint32_t id = profile_real_function(profile, place);
	uint32_t *known = id_map_put(&b->known, key_pair(b->owner, id));
	if (*known)
		return *known - 1;
	uint32_t image = profile->functions.items[id].image;
	uint32_t module = find_module(b, &profile->images.items[image]);
	uint32_t function = find_or_add_index(&model->functions,
					      key_map_put(&b->functions, function_key(b, id)),
					      describe_function(b, id));
	uint32_t symbol = find_or_add_index(&model->symbols,
					    id_map_put(&b->symbols, key_pair(module, function)),
					    (struct op_symbol){ module, function });
	*known = symbol + 1;
	return symbol;
}

static void enter_entry(struct model_builder *b, size_t index)
{
	const struct selected_event *event = b->event;
	if (b->model->request.by_thread) {
		uint32_t task = event->profile->entries.items[index].task;
		b->pid = event->profile->tasks.items[task].pid;
		b->tid = event->profile->tasks.items[task].tid;
	}
	b->attribution = &event->attributions.items[index];
	b->column = column_of(&b->model->columns, event, index);
	struct key key = { (uintptr_t)b->attribution->program, b->attribution->setup->separate,
			   key_pair(b->pid, b->tid) };
	uint32_t *owner = key_map_put(&b->owners, key);
	if (!*owner)
		*owner = map_count(&b->owners);
	b->owner = *owner;
}

static void count_entry(struct model_builder *b, const struct profile_entry *entry)
{
	struct op_model *model = b->model;
	uint32_t id = find_symbol(b, b->event->profile->stacks.items[entry->stack].place);
	struct op_symbol *symbol = &model->symbols.items[id];
	counts_add(b->is_before ? &symbol->before : &symbol->self, b->column, entry->sum.samples);
	if (!model->request.addresses)
		return;
	const struct profile_place *place = profile_leaf(b->event->profile, entry->stack);
	struct op_address *address = find_or_add(
		&symbol->addresses, key_map_put(&b->addresses, (struct key){ id, place->address }),
		(struct op_address){ place->address, intern(b, place->file), place->line });
	counts_add(&address->counts, b->column, entry->sum.samples);
}

// For each of the profile's functions, the first one with the same key. The caller frees the array.
static uint32_t *find_arc_items(struct model_builder *b)
{
	size_t count = b->event->profile->functions.count;
	AUTO(key_map_free) struct key_map firsts = { 0 };
	uint32_t *items = xcalloc(count, sizeof(*items));
	for (size_t id = 1; id < count; id++) {
		uint32_t *first = key_map_put(&firsts, function_key(b, id));
		items[id] = *first = *first ?: id;
	}
	return items;
}

static void add_arc(struct model_builder *b, const struct arc *arc)
{
	struct op_model *model = b->model;
	uint32_t callee = find_symbol(b, arc->target), caller = find_symbol(b, arc->site);
	uint32_t *number = id_map_put(&b->arcs, key_pair(caller, callee));
	if (!*number) {
		vector_push(&model->symbols.items[caller].arcs[OP_CALLEES], model->arcs.count);
		vector_push(&model->symbols.items[callee].arcs[OP_CALLERS], model->arcs.count);
		vector_push(&model->arcs, (struct op_arc){ { caller, callee } });
		*number = model->arcs.count;
	}
	counts_add(&model->arcs.items[*number - 1].counts, b->column, arc->total.samples);
}

static void add_arcs(struct model_builder *b, const struct entry_group *entries)
{
	enter_entry(b, entries->items[0]);
	// Usually one group has all the entries, and a copy would double the profile's memory.
	const struct profile *profile = b->event->profile;
	bool is_all = entries->count == profile->entries.count;
	AUTO(group_free) struct profile group = { 0 };
	if (!is_all)
		group = group_extract(profile, entries->items, entries->count);
	struct arc_request request = { ARCS_BY_REAL_FUNCTION, b->arc_items,
				       .max_depth = b->attribution->setup->callgraph };
	AUTO(arcs_free) struct arcs arcs = arcs_sum(is_all ? profile : &group, request);
	vector_for_each(arc, &arcs) {
		// OProfile has no symbol for the missing callers of a truncated stack.
		if (arc->site && arc->total.samples)
			add_arc(b, arc);
	}
}

// Counts the entries from `next` to the end of their slice. Returns the index of the next entry.
static size_t count_slice(struct model_builder *b, size_t next)
{
	const struct selected_event *event = b->event;
	const struct op_setup *setup = event->attributions.items[next].setup;
	VECTOR(struct entry_group) groups = { 0 };
	AUTO(id_map_free) struct id_map numbers = { 0 };
	for (; next < event->attributions.count && event->attributions.items[next].setup == setup;
	     next++) {
		const struct profile_entry *entry = &event->profile->entries.items[next];
		if (!entry->sum.samples)
			continue;
		enter_entry(b, next);
		count_entry(b, entry);
		if (!b->model->request.arcs)
			continue;
		uint32_t *slot = id_map_put(&numbers, key_pair(b->owner, b->column));
		struct entry_group *group = find_or_add(&groups, slot, (struct entry_group){ 0 });
		vector_push(group, next);
	}
	vector_for_each(group, &groups) {
		add_arcs(b, group);
		vector_free(group);
	}
	vector_free(&groups);
	return next;
}

static void count_event(struct model_builder *b, const struct selected_event *event)
{
	b->event = event;
	b->arc_items = b->model->request.arcs ? find_arc_items(b) : NULL;
	for (size_t next = 0; next < event->attributions.count;)
		next = count_slice(b, next);
	key_map_free(&b->owners);
	id_map_free(&b->known);
	free(b->arc_items);
}

static int compare_addresses(const void *first, const void *second)
{
	const struct op_address *a = first, *b = second;
	return COMPARE(a->value, b->value);
}

static void sum_up(struct op_model *model)
{
	vector_for_each(symbol, &model->symbols) {
		vector_sort(&symbol->addresses, compare_addresses);
		if (!function_of(model, symbol)->is_wanted)
			continue;
		counts_add_all(&model->modules.items[symbol->module].counts, &symbol->self);
		counts_add_all(&model->total, &symbol->self);
		counts_add_all(&model->total_before, &symbol->before);
	}
}

struct error *op_model_init(struct op_model *model, struct op_model_request request,
			    const struct selection *selections, size_t count)
{
	model->request = request;
	model->selection = &selections[count - 1];
	model->is_difference = count > 1;
	model->columns.merge = model->selection->options->merge;
	if (request.by_thread)
		model->columns.merge |= MERGE_TID | MERGE_TGID;
	TRY(columns_find(&model->columns, selections, count));

	// The second profile goes first, so that its addresses, lines and paths are the ones shown.
	AUTO(builder_deinit) struct model_builder b = { model };
	for (size_t side = count; side--; b.is_before = true) {
		vector_for_each(event, &selections[side].events)
			count_event(&b, event);
	}
	sum_up(model);
	return NULL;
}

static void symbol_deinit(struct op_symbol *symbol)
{
	counts_free(&symbol->self);
	counts_free(&symbol->before);
	vector_for_each(address, &symbol->addresses)
		counts_free(&address->counts);
	vector_free(&symbol->addresses);
	array_for_each(arcs, symbol->arcs)
		vector_free(arcs);
}

void op_model_deinit(struct op_model *model)
{
	vector_for_each(module, &model->modules)
		counts_free(&module->counts);
	vector_for_each(symbol, &model->symbols)
		symbol_deinit(symbol);
	vector_for_each(arc, &model->arcs)
		counts_free(&arc->counts);
	vector_free(&model->modules);
	vector_free(&model->functions);
	vector_free(&model->symbols);
	vector_free(&model->arcs);
	counts_free(&model->total);
	counts_free(&model->total_before);
	columns_deinit(&model->columns);
	string_set_free(&model->strings);
}
