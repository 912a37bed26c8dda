#include "compat/report/census.h"

#include "profile/sum/arcs.h"
#include "profile/sum/groups.h"

// The indexes of the entries of one slice that have the same owner and column.
struct entry_group {
	uint32_t *items; // a VECTOR
	size_t count, capacity;
};

// The maps hold an index plus one. An entry's owner is a number for all that decides the modules of
// its frames: the program, the --separate setting and, with `by_thread`, the thread.
struct taker {
	struct census *census;
	struct key_map modules, routines, addresses;
	struct id_map symbols, arcs;

	// For the current event.
	const struct selected_event *event;
	bool is_before;
	struct key_map owners;
	struct id_map known; // symbols, by owner and function of the profile
	uint32_t *arc_items; // see find_arc_items()

	// For the current entry.
	const struct filing *filing;
	uint32_t owner, pid, tid, column;
};

static void taker_deinit(struct taker *taker)
{
	key_map_free(&taker->modules);
	key_map_free(&taker->routines);
	key_map_free(&taker->addresses);
	id_map_free(&taker->symbols);
	id_map_free(&taker->arcs);
}

static const char *keep(struct taker *taker, const char *text)
{
	return string_set_intern(&taker->census->strings, text);
}

// Two builds of a program are often in two folders.
static uintptr_t identity_of(struct taker *taker, const char *path)
{
	const struct census *census = taker->census;
	bool by_name = census->is_difference && !census->request.by_full_path;
	return (uintptr_t)keep(taker, by_name ? base_name(path) : path);
}

static uint32_t find_module(struct taker *taker, const struct profile_image *image)
{
	struct census *census = taker->census;
	const char *app = filing_app(taker->filing, image);
	if (census->request.by_thread)
		app = taker->filing->program;
	else if (census->columns.merge & MERGE_LIB)
		app = image->path;
	struct key key = { identity_of(taker, app), identity_of(taker, image->path),
			   key_pair(taker->pid, taker->tid) };
	uint32_t *number = key_map_put(&taker->modules, key);
	if (!*number) {
		vector_push(&census->modules,
			    (struct module){ keep(taker, app), keep(taker, image->path), taker->pid,
					     taker->tid });
		*number = census->modules.count;
	}
	return *number - 1;
}

// Equal for the profile's functions that OProfile shows as one.
static struct key function_key(struct taker *taker, uint32_t id)
{
	const struct profile *profile = taker->event->profile;
	const struct profile_function *function = &profile->functions.items[id];
	struct key key = { identity_of(taker, profile->images.items[function->image].path) };
	if (!function->mangled)
		return key;
	key.b = (uintptr_t)keep(taker, function->name);
	// Functions with one name differ in where they are declared, but that moves between builds.
	if (function->file && !taker->census->is_difference)
		key.c = key_pair(string_set_add(&taker->census->strings, base_name(function->file)),
				 function->line);
	return key;
}

static uint32_t find_routine(struct taker *taker, uint32_t id)
{
	struct census *census = taker->census;
	uint32_t *number = key_map_put(&taker->routines, function_key(taker, id));
	if (*number)
		return *number - 1;
	const struct profile *profile = taker->event->profile;
	const struct profile_function *function = &profile->functions.items[id];
	struct routine added = {
		.name = keep(taker, selection_symbol_name(profile, id)),
		.is_wanted = selection_wants(census->selection->options, profile, id),
		.event = taker->event,
		.id = id,
	};
	if (function->mangled) {
		added.file = keep(taker, function->file);
		added.line = function->line;
		added.start = function->start;
	}
	vector_push(&census->routines, added);
	*number = census->routines.count;
	return *number - 1;
}

// The symbol for a place in the stack of the current entry.
static uint32_t find_symbol(struct taker *taker, uint32_t place)
{
	struct census *census = taker->census;
	const struct profile *profile = taker->event->profile;
	uint32_t function = profile_real_function(profile, place);
	uint32_t *known = id_map_put(&taker->known, key_pair(taker->owner, function));
	if (*known)
		return *known - 1;
	uint32_t image = profile->functions.items[function].image;
	struct symbol symbol = { find_module(taker, &profile->images.items[image]),
				 find_routine(taker, function) };
	uint32_t *number = id_map_put(&taker->symbols, key_pair(symbol.module, symbol.routine));
	if (!*number) {
		vector_push(&census->symbols, symbol);
		*number = census->symbols.count;
	}
	*known = *number;
	return *number - 1;
}

static void count_address(struct taker *taker, uint32_t id, const struct profile_entry *entry)
{
	struct symbol *symbol = &taker->census->symbols.items[id];
	const struct profile_place *place = profile_leaf(taker->event->profile, entry->stack);
	uint32_t *number = key_map_put(&taker->addresses, (struct key){ id, place->address });
	if (!*number) {
		vector_push(
			&symbol->addresses,
			(struct address){ place->address, keep(taker, place->file), place->line });
		*number = symbol->addresses.count;
	}
	counts_add(&symbol->addresses.items[*number - 1].counts, taker->column, entry->sum.samples);
}

static void enter_entry(struct taker *taker, size_t index)
{
	const struct selected_event *event = taker->event;
	if (taker->census->request.by_thread) {
		uint32_t task = event->profile->entries.items[index].task;
		taker->pid = event->profile->tasks.items[task].pid;
		taker->tid = event->profile->tasks.items[task].tid;
	}
	taker->filing = &event->filings.items[index];
	taker->column = column_of(&taker->census->columns, event, index);
	struct key key = { (uintptr_t)taker->filing->program, taker->filing->setup->separate,
			   key_pair(taker->pid, taker->tid) };
	uint32_t *owner = key_map_put(&taker->owners, key);
	if (!*owner)
		*owner = map_count(&taker->owners);
	taker->owner = *owner;
}

static void count_entry(struct taker *taker, const struct profile_entry *entry)
{
	struct census *census = taker->census;
	uint32_t id = find_symbol(taker, taker->event->profile->stacks.items[entry->stack].place);
	struct symbol *symbol = &census->symbols.items[id];
	counts_add(taker->is_before ? &symbol->before : &symbol->self, taker->column,
		   entry->sum.samples);
	if (census->request.addresses)
		count_address(taker, id, entry);
}

// For each of the profile's functions, the first one with the same key. The caller frees the array.
static uint32_t *find_arc_items(struct taker *taker)
{
	size_t count = taker->event->profile->functions.count;
	AUTO(key_map_free) struct key_map firsts = { 0 };
	uint32_t *items = xcalloc(count, sizeof(*items));
	for (size_t id = 1; id < count; id++) {
		uint32_t *first = key_map_put(&firsts, function_key(taker, id));
		items[id] = *first = *first ?: id;
	}
	return items;
}

static void add_arc(struct taker *taker, const struct arc *arc)
{
	struct census *census = taker->census;
	uint32_t callee = find_symbol(taker, arc->target), caller = find_symbol(taker, arc->site);
	uint32_t *number = id_map_put(&taker->arcs, key_pair(caller, callee));
	if (!*number) {
		vector_push(&census->symbols.items[caller].callees, census->arcs.count);
		vector_push(&census->symbols.items[callee].callers, census->arcs.count);
		vector_push(&census->arcs, (struct op_arc){ caller, callee });
		*number = census->arcs.count;
	}
	counts_add(&census->arcs.items[*number - 1].counts, taker->column, arc->total.samples);
}

static void add_arcs(struct taker *taker, const struct entry_group *entries)
{
	enter_entry(taker, entries->items[0]);
	AUTO(group_free)
	struct profile group = group_extract(taker->event->profile, entries->items, entries->count);
	struct arc_request request = { ARCS_BY_REAL_FUNCTION, taker->arc_items,
				       .max_depth = taker->filing->setup->callgraph };
	AUTO(arcs_free) struct arcs arcs = arcs_sum(&group, request);
	vector_for_each(arc, &arcs) {
		// OProfile has no symbol for the missing callers of a truncated stack.
		if (arc->site && arc->total.samples)
			add_arc(taker, arc);
	}
}

// Counts the entries from `next` to the end of their slice. Returns the index of the next entry.
static size_t count_slice(struct taker *taker, size_t next)
{
	const struct selected_event *event = taker->event;
	const struct op_setup *setup = event->filings.items[next].setup;
	VECTOR(struct entry_group) groups = { 0 };
	AUTO(id_map_free) struct id_map numbers = { 0 };
	for (; next < event->filings.count && event->filings.items[next].setup == setup; next++) {
		const struct profile_entry *entry = &event->profile->entries.items[next];
		if (!entry->sum.samples)
			continue;
		enter_entry(taker, next);
		count_entry(taker, entry);
		if (!taker->census->request.arcs)
			continue;
		uint32_t *number = id_map_put(&numbers, key_pair(taker->owner, taker->column));
		*number = *number ?: map_count(&numbers);
		vector_resize(&groups, map_count(&numbers));
		vector_push(&groups.items[*number - 1], next);
	}
	vector_for_each(group, &groups) {
		add_arcs(taker, group);
		vector_free(group);
	}
	vector_free(&groups);
	return next;
}

static void count_event(struct taker *taker, const struct selected_event *event)
{
	taker->event = event;
	taker->arc_items = taker->census->request.arcs ? find_arc_items(taker) : NULL;
	for (size_t next = 0; next < event->filings.count;)
		next = count_slice(taker, next);
	key_map_free(&taker->owners);
	id_map_free(&taker->known);
	free(taker->arc_items);
}

static int compare_addresses(const void *first, const void *second)
{
	const struct address *a = first, *b = second;
	return COMPARE(a->value, b->value);
}

static void sum_up(struct census *census)
{
	vector_for_each(symbol, &census->symbols) {
		vector_sort(&symbol->addresses, compare_addresses);
		if (!routine_of(census, symbol)->is_wanted)
			continue;
		counts_add_all(&census->modules.items[symbol->module].counts, &symbol->self);
		counts_add_all(&census->total, &symbol->self);
		counts_add_all(&census->total_before, &symbol->before);
	}
}

struct error *census_take(struct census *census, struct census_request request,
			  const struct selection *selections, size_t count)
{
	census->request = request;
	census->selection = &selections[count - 1];
	census->is_difference = count > 1;
	census->columns.merge = census->selection->options->merge;
	if (request.by_thread)
		census->columns.merge |= MERGE_TID | MERGE_TGID;
	TRY(columns_find(&census->columns, selections, count));

	// The second profile goes first, so that addresses, lines and paths are its own.
	AUTO(taker_deinit) struct taker taker = { census };
	for (size_t side = count; side--; taker.is_before = true) {
		vector_for_each(event, &selections[side].events)
			count_event(&taker, event);
	}
	sum_up(census);
	return NULL;
}

static void symbol_deinit(struct symbol *symbol)
{
	counts_free(&symbol->self);
	counts_free(&symbol->before);
	vector_for_each(address, &symbol->addresses)
		counts_free(&address->counts);
	vector_free(&symbol->addresses);
	vector_free(&symbol->callers);
	vector_free(&symbol->callees);
}

void census_deinit(struct census *census)
{
	vector_for_each(module, &census->modules)
		counts_free(&module->counts);
	vector_for_each(symbol, &census->symbols)
		symbol_deinit(symbol);
	vector_for_each(arc, &census->arcs)
		counts_free(&arc->counts);
	vector_free(&census->modules);
	vector_free(&census->routines);
	vector_free(&census->symbols);
	vector_free(&census->arcs);
	counts_free(&census->total);
	counts_free(&census->total_before);
	columns_deinit(&census->columns);
	string_set_free(&census->strings);
}
