// opreport's default layout: the applications, each with the images that are attributed to it.
#include <inttypes.h>

#include "base/escape.h"
#include "compat/report/report.h"

#define TITLE_WIDTH 17

struct image_row {
	const char *path;
	struct op_counts counts;
	struct image_rows {
		struct image_row *items; // a VECTOR
		size_t count, capacity;
	} parts; // of an app
};

static void apps_free(struct image_rows *apps)
{
	vector_for_each(app, apps) {
		counts_free(&app->counts); // the counts of its parts are borrowed
		vector_free(&app->parts);
	}
	vector_free(apps);
}

static struct image_rows gather_apps(const struct op_model *model)
{
	struct image_rows apps = { 0 };
	AUTO(id_map_free) struct id_map numbers = { 0 };
	vector_for_each(module, &model->modules) {
		struct image_row *app =
			find_or_add(&apps, id_map_put(&numbers, (uintptr_t)module->app),
				    (struct image_row){ module->app });
		counts_add_all(&app->counts, &module->counts);
		vector_push(&app->parts, (struct image_row){ module->image, module->counts });
	}
	return apps;
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct op_report *report = context;
	const struct op_report_options *options = report->options;
	const struct image_row *a = first, *b = second;
	enum sort_key key = options->sort.count ? options->sort.items[0] : SORT_SAMPLE;
	bool by_name = key == SORT_IMAGE || key == SORT_APP_NAME;
	int order = by_name ? 0 : counts_compare(&a->counts, &b->counts);
	order = order ?: strcmp(report_path(report, a->path), report_path(report, b->path));
	order = order ?: strcmp(a->path, b->path);
	return options->reverse_sort ? -order : order;
}

static void sort(struct image_rows *rows, const struct op_report *report)
{
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows,
			(void *)report);
}

static void put_title(struct buffer *out, const char *title)
{
	AUTO_FREE char *fitted = strlen(title) > TITLE_WIDTH ?
					 xasprintf("%.*s...|", TITLE_WIDTH - 3, title) :
					 xasprintf("%*s|", TITLE_WIDTH, title);
	escape_text(out, fitted);
}

static void put_repeated(struct buffer *out, const char *indent, const char *text, size_t count)
{
	buffer_puts(out, indent);
	while (count--)
		buffer_puts(out, text);
	buffer_putc(out, '\n');
}

static void put_titles(const struct op_report *report, const char *indent)
{
	const struct op_columns *columns = &report->model->columns;
	struct buffer *out = &report->out->text;
	if (report->options->no_header)
		return;
	buffer_puts(out, indent);
	for (size_t i = 0; i < columns->count; i++) {
		AUTO_FREE char *title = column_title(columns, i);
		put_title(out, title);
	}
	buffer_putc(out, '\n');
	put_repeated(out, indent, "  samples|      %|", columns->count);
	put_repeated(out, indent, "------------------", columns->count);
}

// Returns whether the row reaches the threshold.
static bool put_row(const struct op_report *report, const char *indent, const struct image_row *row,
		    const struct op_counts *whole)
{
	struct buffer *out = &report->out->text;
	if (!counts_reach(&row->counts, whole, report_threshold(report)))
		return false;
	buffer_puts(out, indent);
	for (size_t i = 0; i < report->model->columns.count; i++)
		buffer_printf(out, "%9" PRIu64 " %s ", counts_get(&row->counts, i),
			      counts_percent(&row->counts, whole, i).text);
	escape_text(out, report_path(report, row->path));
	buffer_putc(out, '\n');
	output_drain(report->out);
	return true;
}

static void put_parts(const struct op_report *report, struct image_row *app)
{
	if (app->parts.count == 1 && app->parts.items[0].path == app->path)
		return;
	const struct op_counts *whole =
		report->options->global_percent ? &report->model->total : &app->counts;
	put_titles(report, "\t");
	sort(&app->parts, report);
	vector_for_each(part, &app->parts)
		put_row(report, "\t", part, whole);
}

void report_put_images(const struct op_report *report)
{
	AUTO(apps_free) struct image_rows apps = gather_apps(report->model);
	put_titles(report, "");
	sort(&apps, report);
	vector_for_each(app, &apps) {
		if (put_row(report, "", app, &report->model->total))
			put_parts(report, app);
	}
}
