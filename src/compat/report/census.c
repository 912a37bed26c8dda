#include "compat/report/census.h"

// What was last worked out for a stack. Most stacks have only one owner.
struct step {
	uint32_t owner; // 0 for none yet
	uint32_t symbol;
	uint32_t arc; // into it, plus one; 0 until it is needed
};

// The maps hold an index plus one.
struct taker {
	struct census *census;
	struct key_map modules, routines, addresses;
	struct id_map symbols, arcs;
	VECTOR(size_t) counted; // by arc: the latest entry that it has counted
	size_t entries;

	// Of the event at hand.
	const struct selected_event *event;
	bool is_before;
	struct key_map owners; // by all of an entry that bears on its frames' modules
	struct id_map known; // symbols, by owner and function
	struct step *steps; // by stack

	// Of the entry at hand.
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
	vector_free(&taker->counted);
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

static uint32_t find_routine(struct taker *taker, uint32_t id)
{
	struct census *census = taker->census;
	const struct profile *profile = taker->event->profile;
	const struct profile_function *function = &profile->functions.items[id];
	struct routine routine = {
		.name = keep(taker, selection_symbol_name(profile, id)),
		.is_wanted = selection_wants(census->selection->options, profile, id),
		.event = taker->event,
		.function = id,
	};
	struct key key = { identity_of(taker, profile->images.items[function->image].path) };
	if (function->mangled) {
		routine.file = keep(taker, function->file);
		routine.line = function->line;
		routine.start = function->start;
		key.b = (uintptr_t)routine.name;
	}
	// Namesakes are told apart by where they are declared, but that moves between builds.
	if (routine.file && !census->is_difference)
		key.c = key_pair(string_set_add(&census->strings, base_name(routine.file)),
				 routine.line);
	uint32_t *number = key_map_put(&taker->routines, key);
	if (!*number) {
		vector_push(&census->routines, routine);
		*number = census->routines.count;
	}
	return *number - 1;
}

static uint32_t find_symbol(struct taker *taker, uint32_t function)
{
	struct census *census = taker->census;
	const struct profile *profile = taker->event->profile;
	uint32_t image = profile->functions.items[function].image;
	struct symbol symbol = { find_module(taker, &profile->images.items[image]),
				 find_routine(taker, function) };
	uint32_t *number = id_map_put(&taker->symbols, key_pair(symbol.module, symbol.routine));
	if (!*number) {
		vector_push(&census->symbols, symbol);
		*number = census->symbols.count;
	}
	return *number - 1;
}

static struct step *step_at(struct taker *taker, uint32_t stack)
{
	struct step *step = &taker->steps[stack];
	if (step->owner == taker->owner)
		return step;
	const struct profile *profile = taker->event->profile;
	uint32_t function = profile_real_function(profile, profile->stacks.items[stack].place);
	uint32_t *number = id_map_put(&taker->known, key_pair(taker->owner, function));
	if (!*number)
		*number = find_symbol(taker, function) + 1;
	*step = (struct step){ taker->owner, *number - 1 };
	return step;
}

static uint32_t find_arc(struct taker *taker, uint32_t caller, uint32_t callee)
{
	struct census *census = taker->census;
	uint32_t *number = id_map_put(&taker->arcs, key_pair(caller, callee));
	if (!*number) {
		vector_push(&census->symbols.items[caller].callees, census->arcs.count);
		vector_push(&census->symbols.items[callee].callers, census->arcs.count);
		vector_push(&census->arcs, (struct arc){ caller, callee });
		vector_push(&taker->counted, 0);
		*number = census->arcs.count;
	}
	return *number - 1;
}

// The outermost frame has no caller, whether the stack is whole or truncated.
static void count_arcs(struct taker *taker, const struct profile_entry *entry)
{
	const struct profile_stack *stacks = taker->event->profile->stacks.items;
	uint32_t left = taker->filing->setup->callgraph ?: UINT32_MAX;
	size_t serial = ++taker->entries;
	for (uint32_t stack = entry->stack; left-- && stacks[stack].parent >= CAPTURE_ROOT_LIMIT;
	     stack = stacks[stack].parent) {
		struct step *step = step_at(taker, stack);
		if (!step->arc)
			step->arc =
				1 + find_arc(taker, step_at(taker, stacks[stack].parent)->symbol,
					     step->symbol);
		uint32_t arc = step->arc - 1;
		if (taker->counted.items[arc] != serial)
			counts_add(&taker->census->arcs.items[arc].counts, taker->column,
				   entry->sum.samples);
		taker->counted.items[arc] = serial;
	}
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
	uint32_t id = step_at(taker, entry->stack)->symbol;
	struct symbol *symbol = &census->symbols.items[id];
	counts_add(taker->is_before ? &symbol->before : &symbol->self, taker->column,
		   entry->sum.samples);
	if (census->request.addresses)
		count_address(taker, id, entry);
	if (census->request.arcs)
		count_arcs(taker, entry);
}

static void count_event(struct taker *taker, const struct selected_event *event)
{
	const struct profile *profile = event->profile;
	AUTO_FREE struct step *steps = xcalloc(profile->stacks.count, sizeof(*steps));
	taker->event = event;
	taker->steps = steps;
	for (size_t i = 0; i < profile->entries.count; i++) {
		if (!profile->entries.items[i].sum.samples)
			continue;
		enter_entry(taker, i);
		count_entry(taker, &profile->entries.items[i]);
	}
	key_map_free(&taker->owners);
	id_map_free(&taker->known);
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
