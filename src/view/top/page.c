#include "view/top/page.h"

#include "profile/sum/arcs.h"

void page_deinit(struct top_page *page)
{
	free(page->title);
	free(page->filter);
	free(page->within);
}

void content_clear(struct content *content)
{
	rows_free(&content->rows);
	buffer_free(&content->text);
	vector_free(&content->starts);
	vector_free(&content->marks);
	*content = (struct content){ 0 };
}

// FNV-1a, with the text's NUL.
static identity mix(identity hash, const char *text)
{
	do
		hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
	while (*text++);
	return hash;
}

static identity identity_of_image(const struct profile *profile, uint32_t id)
{
	const struct profile_image *image = &profile->images.items[id];
	return mix(mix(1, image->path), build_id_text(&image->build_id).hex);
}

identity identity_of_item(const struct profile *profile, enum row_kind kind, uint32_t item)
{
	if (kind == ROW_IMAGE)
		return identity_of_image(profile, item);
	if (kind != ROW_FUNCTION) {
		const struct profile_task *task = &profile->tasks.items[item];
		return mix(kind == ROW_THREAD ? task->tid : task->pid, task->process_comm);
	}
	const struct profile_function *function = &profile->functions.items[item];
	identity hash = mix(identity_of_image(profile, function->image), function->name);
	if (!function->file)
		return hash;
	return mix(hash + function->line,
		   function->short_file ? function->file : base_name(function->file));
}

const char *name_of_item(const struct profile *profile, enum row_kind kind, uint32_t item)
{
	if (kind == ROW_FUNCTION)
		return profile->functions.items[item].name;
	if (kind == ROW_IMAGE)
		return profile->images.items[item].label;
	return kind == ROW_THREAD ? profile->tasks.items[item].comm :
				    profile->tasks.items[item].process_comm;
}

void content_find_lines(struct content *content)
{
	const char *text = buffer_text(&content->text);
	for (size_t start = 0; start < content->text.size; start += strcspn(text + start, "\n") + 1)
		vector_push(&content->starts, start);
}

void content_put_line(struct buffer *out, const struct content *content, size_t index)
{
	const char *line = content->text.data + content->starts.items[index];
	buffer_put(out, line, strcspn(line, "\n"));
}

static void put_notice(struct content *content, const char *text)
{
	buffer_printf(&content->text, "\n  %s\n", text);
	content_find_lines(content);
}

static bool passes(const struct top_page *page, const struct profile *profile, uint32_t item)
{
	if (!page->filter || strcasestr(name_of_item(profile, page->by, item), page->filter))
		return true;
	return page->by == ROW_FUNCTION &&
	       strcasestr(profile_where(profile, &profile->functions.items[item]), page->filter);
}

void content_of_list(struct content *content, const struct top_page *page,
		     const struct profile *profile, bool by_total)
{
	struct rows rows = rows_sum(profile, page->by);
	size_t all = rows.count;
	vector_keep_if(row, &rows, !row_is_heading(row) && passes(page, profile, row->item));
	rows_sort(&rows, by_total);
	content->rows = rows;
	if (!rows.count)
		put_notice(content,
			   all ? "Nothing matches the filter; Esc drops it." : "No samples.");
}

// 0 if the profile has no such function.
static uint32_t find_function(const struct profile *profile, identity wanted)
{
	for (uint32_t i = PROFILE_TRUNCATED; i < profile->functions.count; i++) {
		if (identity_of_item(profile, ROW_FUNCTION, i) == wanted)
			return i;
	}
	return 0;
}

// The other ends of the arcs to or from a function, heaviest first.
static struct rows rows_of_arcs(const struct arcs *arcs, uint32_t function, bool callers)
{
	struct rows rows = { 0 };
	for (size_t i = 0; i < arcs->count; i++) {
		const struct arc *arc = &arcs->items[i];
		struct row row = { callers ? arc->caller : arc->callee, .self = arcs->selves[i].sum,
				   .total = arc->total, .calls = arcs->selves[i].calls };
		if ((callers ? arc->callee : arc->caller) == function)
			vector_push(&rows, row);
	}
	rows_sort(&rows, true);
	return rows;
}

// The callers go above the function and the callees below, each with the heaviest next to it.
static void lay_out_calls(struct content *content, const struct profile *profile, struct row own)
{
	struct arc_request request = { ARCS_BY_FUNCTION, .only_of = own.item,
				       .fold_recursion = true, .with_selves = true };
	AUTO(arcs_free) struct arcs arcs = arcs_sum(profile, request);
	AUTO(rows_free) struct rows callers = rows_of_arcs(&arcs, own.item, true);
	AUTO(rows_free) struct rows callees = rows_of_arcs(&arcs, own.item, false);
	struct rows *rows = &content->rows;
	struct row heading = { own.item };
	for (size_t i = callers.count; i--;)
		vector_push(rows, callers.items[i]);
	vector_push(rows, heading);
	content->subject_row = rows->count;
	vector_push(rows, own);
	vector_push(rows, heading);
	vector_for_each(row, &callees)
		vector_push(rows, *row);
}

void content_of_calls(struct content *content, const struct top_page *page,
		      const struct profile *profile)
{
	uint32_t function = find_function(profile, page->subject);
	AUTO(rows_free) struct rows all = rows_sum(profile, ROW_FUNCTION);
	vector_for_each(row, &all) {
		if (row->item == function)
			return lay_out_calls(content, profile, *row);
	}
	put_notice(content, "This function has no samples.");
}

static int compare_marks(const void *left, const void *right)
{
	const struct layout_mark *a = left, *b = right;
	return sum_compare(a->total, b->total) ?: COMPARE(a->offset, b->offset);
}

void content_of_code(struct content *content, const struct top_page *page,
		     struct artifacts *artifacts, const struct screen *screen)
{
	const struct profile *profile = artifacts->profile;
	AUTO(place_resolver_deinit) struct place_resolver resolver = { artifacts };
	place_resolver_spread_runs(&resolver);
	AUTO_FREE bool *subjects = xcalloc(profile->functions.count, sizeof(*subjects));
	subjects[find_function(profile, page->subject)] = true;
	AUTO(listing_deinit) struct listing listing;
	listing_init(&listing, &resolver, &(struct listing_request){ .subjects = subjects });
	if (!listing.total.samples)
		return put_notice(content, "This function has no samples.");
	struct output out = { .is_kept = true };
	struct layout_options layout = page->layout;
	layout.omits_facts = true;
	layout.marks = &content->marks;
	layout_write(&out, screen, &listing, layout);
	vector_sort(&content->marks, compare_marks);
	content->text = out.text;
	content_find_lines(content);
}

void content_of_output(struct content *content, struct span output)
{
	if (!output.size)
		return put_notice(content, "Nothing has been printed.");
	AUTO(source_text_deinit) struct source_text text = { 0 };
	source_text_init(&text, output);
	for (size_t line = 1; line <= text.starts.count; line++) {
		source_text_put_line(&content->text, &text, line);
		buffer_putc(&content->text, '\n');
	}
	content_find_lines(content);
}
