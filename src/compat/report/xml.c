#include "compat/report/xml.h"

#include "base/escape.h"

// A module, with those of its symbols that are shown.
struct branch {
	const struct module *module;
	VECTOR(const struct symbol *) symbols;
};

// Some neighbours in the sorted array of all.
struct branches {
	struct branch *items;
	size_t count;
};

void xml_put_text(struct buffer *out, const char *attribute, const char *text)
{
	buffer_printf(out, " %s=\"", attribute);
	escape_xml(out, text);
	buffer_putc(out, '"');
}

void xml_put_number(struct buffer *out, const char *attribute, uint64_t number)
{
	buffer_printf(out, " %s=\"", attribute);
	buffer_put_decimal(out, number);
	buffer_putc(out, '"');
}

static void put_count(const struct xml *xml, uint32_t column, uint64_t samples)
{
	if (xml->report->census->columns.count > 1)
		buffer_printf(xml->out, "<count class=\"c%u\"> ", column);
	else
		buffer_puts(xml->out, "<count> ");
	buffer_put_decimal(xml->out, samples);
	buffer_puts(xml->out, "</count>\n");
}

void xml_put_counts(const struct xml *xml, const struct counts *counts)
{
	if (counts->first)
		put_count(xml, 0, counts->first);
	vector_for_each(cell, &counts->others)
		put_count(xml, cell->column, cell->samples);
}

// Leaves the tag open for more attributes.
static struct xml_entry *start_symbol(struct xml *xml, const struct symbol *symbol)
{
	uint32_t *number = &xml->numbers[symbol->routine];
	if (!*number) {
		vector_push(&xml->entries,
			    (struct xml_entry){ routine_of(xml->report->census, symbol) });
		*number = xml->entries.count;
	}
	buffer_puts(xml->out, "<symbol");
	xml_put_number(xml->out, "idref", *number - 1);
	return &xml->entries.items[*number - 1];
}

static void open_named(struct buffer *out, const char *element, const char *name)
{
	buffer_printf(out, "<%s", element);
	xml_put_text(out, "name", name);
	buffer_puts(out, ">\n");
}

// The schema does not let symbols and modules mix here.
static void put_neighbours(struct xml *xml, const char *element, const struct symbol *of,
			   struct symbol_rows rows)
{
	bool names_modules = false;
	vector_for_each(row, &rows)
		names_modules |= row->symbol->module != of->module;
	buffer_printf(xml->out, "<%s>\n", element);
	vector_for_each(row, &rows) {
		if (names_modules)
			open_named(xml->out, "module",
				   module_of(xml->report->census, row->symbol)->image);
		start_symbol(xml, row->symbol);
		buffer_puts(xml->out, row->is_self ? " self=\"true\">\n" : ">\n");
		xml_put_counts(xml, row->counts);
		buffer_puts(xml->out, names_modules ? "</symbol>\n</module>\n" : "</symbol>\n");
	}
	buffer_printf(xml->out, "</%s>\n", element);
	symbol_rows_free(&rows);
}

static void put_symbol(struct xml *xml, const struct symbol *symbol)
{
	struct xml_entry *entry = start_symbol(xml, symbol);
	if (symbol->addresses.count) {
		xml_put_number(xml->out, "detaillo", entry->addresses.count);
		vector_for_each(address, &symbol->addresses)
			vector_push(&entry->addresses, address);
		xml_put_number(xml->out, "detailhi", entry->addresses.count - 1);
	}
	buffer_puts(xml->out, ">\n");
	if (xml->report->options->callgraph) {
		put_neighbours(xml, "callers", symbol, rows_of_callers(xml->report, symbol));
		put_neighbours(xml, "callees", symbol, rows_of_callees(xml->report, symbol));
	}
	xml_put_counts(xml, &symbol->self);
	buffer_puts(xml->out, "</symbol>\n");
	output_drain(xml->report->out);
}

// A binary stands for its own module, which has sorted first.
static void put_modules(struct xml *xml, struct branches branches)
{
	vector_for_each(branch, &branches) {
		const struct module *module = branch->module;
		bool is_implied =
			!xml->report->census->request.by_thread && module->image == module->app;
		if (!is_implied && !branch->symbols.count)
			continue;
		if (!is_implied)
			open_named(xml->out, "module", module->image);
		xml_put_counts(xml, &module->counts);
		vector_for_each(symbol, &branch->symbols)
			put_symbol(xml, *symbol);
		buffer_puts(xml->out, is_implied ? "" : "</module>\n");
	}
}

// Takes from `rest` those of its first app or, with `by_thread`, of its first thread. It passes
// over any that have nothing to show.
static bool take_group(struct branches *rest, bool by_thread, struct branches *ret)
{
	bool shows = false;
	while (rest->count && !shows) {
		const struct module *first = rest->items->module;
		for (*ret = (struct branches){ rest->items }; rest->count;
		     rest->count--, rest->items++, ret->count++) {
			const struct module *module = rest->items->module;
			if (module->pid != first->pid || module->app != first->app ||
			    (by_thread && module->tid != first->tid))
				break;
			shows |= rest->items->symbols.count;
		}
	}
	return shows;
}

// A process or thread must have a count, even if all its symbols are only callers.
static void put_sum(const struct xml *xml, struct branches branches)
{
	AUTO(counts_free) struct counts sum = { 0 };
	vector_for_each(branch, &branches)
		counts_add_all(&sum, &branch->module->counts);
	xml_put_counts(xml, &sum);
	if (!counts_sum(&sum))
		put_count(xml, 0, 0);
}

static void put_process(struct xml *xml, struct branches process)
{
	buffer_printf(xml->out, "<process pid=\"%u\"", process.items->module->pid);
	xml_put_text(xml->out, "name", process.items->module->app);
	buffer_puts(xml->out, ">\n");
	put_sum(xml, process);
	for (struct branches thread; take_group(&process, true, &thread);) {
		buffer_printf(xml->out, "<thread tid=\"%u\">\n", thread.items->module->tid);
		put_sum(xml, thread);
		put_modules(xml, thread);
		buffer_puts(xml->out, "</thread>\n");
	}
	buffer_puts(xml->out, "</process>\n");
}

static void put_binary(struct xml *xml, struct branches binary)
{
	open_named(xml->out, "binary", binary.items->module->app);
	put_modules(xml, binary);
	buffer_puts(xml->out, "</binary>\n");
}

static int compare_branches(const void *first, const void *second)
{
	const struct module *a = ((const struct branch *)first)->module;
	const struct module *b = ((const struct branch *)second)->module;
	return COMPARE(a->pid, b->pid)				       ?:
		       strcmp(a->app, b->app)			       ?:
		       COMPARE(a->tid, b->tid)			       ?:
		       COMPARE(a->image != a->app, b->image != b->app) ?:
									 strcmp(a->image, b->image);
}

static void put_tree(struct xml *xml, const struct symbol_rows *rows)
{
	const struct census *census = xml->report->census;
	struct branches all = { xcalloc(census->modules.count, sizeof(struct branch)),
				census->modules.count };
	for (size_t i = 0; i < all.count; i++)
		all.items[i].module = &census->modules.items[i];
	vector_for_each(row, rows)
		vector_push(&all.items[row->symbol->module].symbols, row->symbol);
	vector_sort(&all, compare_branches);
	for (struct branches rest = all, app; take_group(&rest, false, &app);)
		(census->request.by_thread ? put_process : put_binary)(xml, app);
	vector_for_each(branch, &all)
		vector_free(&branch->symbols);
	free(all.items);
}

struct error *report_put_xml(const struct report *report)
{
	AUTO(symbol_rows_free) struct symbol_rows rows = rows_of_symbols(report);
	if (!rows.count)
		return error_create(ENOENT, "choose more with -i, -e or -t",
				    "no symbol is left, and the XML must have one");
	AUTO_FREE uint32_t *numbers = xcalloc(report->census->routines.count, sizeof(*numbers));
	struct xml xml = { report, &report->out->text, .numbers = numbers };
	xml_put_prologue(&xml);
	put_tree(&xml, &rows);
	xml_put_tables(&xml);
	buffer_puts(xml.out, "</profile>\n");
	vector_for_each(entry, &xml.entries)
		vector_free(&entry->addresses);
	vector_free(&xml.entries);
	return NULL;
}
