// opreport's XML: a prologue, a tree of binaries or processes whose leaves refer to functions, and
// then tables of those functions.
#include "compat/report/xml_writer.h"

// A module, with those of its symbols that are shown.
struct xml_module {
	const struct op_module *module;
	VECTOR(const struct op_symbol *) symbols;
};

// A range of the sorted array of all modules.
struct xml_modules {
	struct xml_module *items;
	size_t count;
};

// Leaves the tag open for more attributes.
static struct xml_entry *start_symbol(struct xml *xml, const struct op_symbol *symbol)
{
	uint32_t id =
		find_or_add_index(&xml->entries, &xml->numbers[symbol->function],
				  (struct xml_entry){ function_of(xml->report->model, symbol) });
	buffer_puts(xml->out, "<symbol");
	xml_put_number(xml->out, "idref", id);
	return &xml->entries.items[id];
}

static void open_named(struct buffer *out, const char *element, const char *name)
{
	buffer_printf(out, "<%s", element);
	xml_put_text(out, "name", name);
	buffer_puts(out, ">\n");
}

// The schema does not let symbols and modules mix here.
static void put_neighbours(struct xml *xml, const struct op_symbol *of, enum op_direction direction)
{
	const char *element = direction == OP_CALLERS ? "callers" : "callees";
	AUTO(symbol_rows_free)
	struct symbol_rows rows = rows_of_neighbours(xml->report, of, direction);
	bool names_modules = false;
	vector_for_each(row, &rows)
		names_modules |= row->symbol->module != of->module;
	buffer_printf(xml->out, "<%s>\n", element);
	vector_for_each(row, &rows) {
		if (names_modules)
			open_named(xml->out, "module",
				   module_of(xml->report->model, row->symbol)->image);
		start_symbol(xml, row->symbol);
		buffer_puts(xml->out, row->is_self ? " self=\"true\">\n" : ">\n");
		xml_put_counts(xml, row->counts);
		buffer_puts(xml->out, names_modules ? "</symbol>\n</module>\n" : "</symbol>\n");
	}
	buffer_printf(xml->out, "</%s>\n", element);
}

static void put_symbol(struct xml *xml, const struct op_symbol *symbol)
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
		put_neighbours(xml, symbol, OP_CALLERS);
		put_neighbours(xml, symbol, OP_CALLEES);
	}
	xml_put_counts(xml, &symbol->self);
	buffer_puts(xml->out, "</symbol>\n");
	output_drain(xml->report->out);
}

// A binary's own module sorts first, and gets no <module> element.
static void put_modules(struct xml *xml, struct xml_modules modules)
{
	vector_for_each(shown, &modules) {
		const struct op_module *module = shown->module;
		bool is_implied =
			!xml->report->model->request.by_thread && module->image == module->app;
		if (!is_implied && !shown->symbols.count)
			continue;
		if (!is_implied)
			open_named(xml->out, "module", module->image);
		xml_put_counts(xml, &module->counts);
		vector_for_each(symbol, &shown->symbols)
			put_symbol(xml, *symbol);
		buffer_puts(xml->out, is_implied ? "" : "</module>\n");
	}
}

// Moves the modules of the first application, or with `by_thread` of the first thread, from `rest`
// to `ret`. It skips groups that have no symbol to show.
static bool take_group(struct xml_modules *rest, bool by_thread, struct xml_modules *ret)
{
	bool shows = false;
	while (rest->count && !shows) {
		const struct op_module *first = rest->items->module;
		for (*ret = (struct xml_modules){ rest->items }; rest->count;
		     rest->count--, rest->items++, ret->count++) {
			const struct op_module *module = rest->items->module;
			if (module->pid != first->pid || module->app != first->app ||
			    (by_thread && module->tid != first->tid))
				break;
			shows |= rest->items->symbols.count;
		}
	}
	return shows;
}

// A process or thread must have a count, even if all its symbols are only callers.
static void put_sum(const struct xml *xml, struct xml_modules modules)
{
	AUTO(counts_free) struct op_counts sum = { 0 };
	vector_for_each(shown, &modules)
		counts_add_all(&sum, &shown->module->counts);
	xml_put_counts(xml, &sum);
	if (!counts_sum(&sum))
		xml_put_count(xml, 0, 0);
}

static void put_process(struct xml *xml, struct xml_modules process)
{
	buffer_printf(xml->out, "<process pid=\"%u\"", process.items->module->pid);
	xml_put_text(xml->out, "name", process.items->module->app);
	buffer_puts(xml->out, ">\n");
	put_sum(xml, process);
	for (struct xml_modules thread; take_group(&process, true, &thread);) {
		buffer_printf(xml->out, "<thread tid=\"%u\">\n", thread.items->module->tid);
		put_sum(xml, thread);
		put_modules(xml, thread);
		buffer_puts(xml->out, "</thread>\n");
	}
	buffer_puts(xml->out, "</process>\n");
}

static void put_binary(struct xml *xml, struct xml_modules binary)
{
	open_named(xml->out, "binary", binary.items->module->app);
	put_modules(xml, binary);
	buffer_puts(xml->out, "</binary>\n");
}

static int compare_modules(const void *first, const void *second)
{
	const struct op_module *a = ((const struct xml_module *)first)->module;
	const struct op_module *b = ((const struct xml_module *)second)->module;
	return COMPARE(a->pid, b->pid)				       ?:
		       strcmp(a->app, b->app)			       ?:
		       COMPARE(a->tid, b->tid)			       ?:
		       COMPARE(a->image != a->app, b->image != b->app) ?:
									 strcmp(a->image, b->image);
}

static void put_tree(struct xml *xml, const struct symbol_rows *rows)
{
	const struct op_model *model = xml->report->model;
	struct xml_modules all = { xcalloc(model->modules.count, sizeof(struct xml_module)),
				   model->modules.count };
	for (size_t i = 0; i < all.count; i++)
		all.items[i].module = &model->modules.items[i];
	vector_for_each(row, rows)
		vector_push(&all.items[row->symbol->module].symbols, row->symbol);
	vector_sort(&all, compare_modules);
	for (struct xml_modules rest = all, app; take_group(&rest, false, &app);)
		(model->request.by_thread ? put_process : put_binary)(xml, app);
	vector_for_each(shown, &all)
		vector_free(&shown->symbols);
	free(all.items);
}

struct error *report_put_xml(const struct op_report *report)
{
	AUTO(symbol_rows_free) struct symbol_rows rows = rows_of_symbols(report);
	if (!rows.count)
		return error_create(ENOENT, "choose more with -i, -e or -t",
				    "no symbol is left, and the XML must have one");
	AUTO_FREE uint32_t *numbers = xcalloc(report->model->functions.count, sizeof(*numbers));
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
