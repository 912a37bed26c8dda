#include "view/top/browser.h"

#include "view/facts/facts.h"
#include "view/top/state.h"

#define MAX_OUTPUT KIB(256)

struct browser *browser_create(struct top_source *source, struct profile *first)
{
	struct browser *browser = xmalloc(sizeof(*browser));
	*browser = (struct browser){
		.source = source,
		.profile = first,
		.profile_is_stale = !first,
		.is_final = first,
		// The innermost frame is the system call's name, so no function has self samples.
		.by_total = first && profile_form(first)->has_syscalls,
		.screen.width = 80,
	};
	browser_open(browser, (struct top_page){ PAGE_LIST });
	return browser;
}

void browser_destroy(struct browser *browser)
{
	if (!browser)
		return;
	vector_for_each(page, &browser->pages)
		page_deinit(page);
	vector_free(&browser->pages);
	content_clear(&browser->content);
	profile_destroy(browser->profile);
	buffer_free(&browser->prompt.answer);
	buffer_free(&browser->message);
	free(browser->event);
	free(browser);
}

void browser_say(struct browser *browser, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	browser->message.size = 0;
	browser->message_is_error = false;
	buffer_puts(&browser->message, text);
}

bool browser_show_error(struct browser *browser, struct error *err)
{
	if (!err)
		return false;
	AUTO_FREE char *text = error_text(err);
	browser_say(browser, "%s", text);
	error_destroy(err);
	return browser->message_is_error = true;
}

void browser_open(struct browser *browser, struct top_page page)
{
	vector_push(&browser->pages, page);
	browser->profile_is_stale |= page.within != NULL;
	browser->content_is_stale = true;
}

void browser_close(struct browser *browser)
{
	if (browser->pages.count == 1)
		return;
	browser->profile_is_stale |= browser_page(browser)->within != NULL;
	browser->content_is_stale = true;
	page_deinit(browser_page(browser));
	browser->pages.count--;
}

void browser_advance(struct browser *browser)
{
	browser->content_is_stale |= browser_page(browser)->kind == PAGE_OUTPUT;
	if (browser->is_final || browser->is_paused)
		return;
	browser->is_final = !browser->source->ops->advance(browser->source);
	browser->profile_is_stale = true;
}

static struct error *load(struct browser *browser, bool per_instruction, struct profile **ret)
{
	struct profile_request request = *browser->source->request;
	request.event = browser->event ?: request.event;
	request.per_instruction = per_instruction;
	vector_for_each(page, &browser->pages) {
		struct words *words = page->within_kind == ROW_IMAGE   ? &request.filter.images :
				      page->within_kind == ROW_PROCESS ? &request.filter.processes :
									 &request.filter.threads;
		if (page->within)
			*words = (struct words){ (const char **)&page->within, 1 };
	}
	return browser->source->ops->load(browser->source, &request, ret);
}

// A page may be restricted to an image, process or thread that now has no samples. It is then
// closed.
static void reload(struct browser *browser)
{
	struct profile *profile = NULL;
	while (browser_show_error(browser, load(browser, false, &profile)) &&
	       browser->pages.count > 1)
		browser_close(browser);
	if (profile) {
		profile_destroy(browser->profile);
		browser->profile = profile;
	}
	browser->profile_is_stale = false;
	browser->content_is_stale = true;
}

// Exact counts are by function or by instruction, but not both.
static void fill_code(struct browser *browser)
{
	AUTO(profile_cleanup) struct profile *by_instruction = NULL;
	if (profile_form(browser->profile)->has_counts &&
	    browser_show_error(browser, load(browser, true, &by_instruction)))
		return;
	AUTO(artifacts_deinit)
	struct artifacts artifacts = { by_instruction ?: browser->profile,
				       browser->source->search };
	content_of_code(&browser->content, browser_page(browser), &artifacts, &browser->screen);
}

static void fill_output(struct browser *browser)
{
	AUTO_BUFFER struct buffer output = { 0 };
	browser->source->ops->put_output(browser->source, &output, MAX_OUTPUT);
	content_of_output(&browser->content, (struct span){ (void *)output.data, output.size });
}

static void fill(struct browser *browser)
{
	struct content *content = &browser->content;
	const struct top_page *page = browser_page(browser);
	content_clear(content);
	switch (page->kind) {
	case PAGE_LIST:
		return content_of_list(content, page, browser->profile, browser->by_total);
	case PAGE_CALLS:
		return content_of_calls(content, page, browser->profile);
	case PAGE_CODE:
		return fill_code(browser);
	case PAGE_OUTPUT:
		return fill_output(browser);
	case PAGE_FACTS:
		facts_put_header(&content->text, &browser->screen, browser->profile, SIZE_MAX);
		return content_find_lines(content);
	case PAGE_KEYS:
		keys_put_list(&content->text, browser);
		return content_find_lines(content);
	}
}

// One function can be both a caller and a callee.
static identity identity_of_row(const struct browser *browser, size_t index)
{
	const struct content *content = &browser->content;
	return identity_of_item(browser->profile, content->rows.kind,
				content->rows.items[index].item) +
	       (index < content->subject_row);
}

// Until it is moved, the cursor stays on the first row of a list, whichever that is.
static void find_cursor(struct browser *browser)
{
	const struct content *content = &browser->content;
	struct top_page *page = browser_page(browser);
	size_t found = content->subject_row;
	for (size_t i = 0; page->selected && i < content->rows.count; i++) {
		if (!row_is_heading(&content->rows.items[i]) &&
		    identity_of_row(browser, i) == page->selected)
			found = i;
	}
	page->cursor = found;
}

void browser_refresh(struct browser *browser)
{
	if (browser->profile_is_stale)
		reload(browser);
	if (!browser->content_is_stale)
		return;
	fill(browser);
	find_cursor(browser);
	browser->content_is_stale = false;
}

static size_t shifted(size_t index, ssize_t lines, size_t last)
{
	index = MIN(index, last);
	return lines < 0 ? index - MIN(index, (size_t)-lines) : MIN(index + lines, last);
}

void browser_move(struct browser *browser, ssize_t lines)
{
	const struct content *content = &browser->content;
	struct top_page *page = browser_page(browser);
	size_t length = content_length(content);
	if (!content->rows.count) {
		size_t last = length - MIN(length, browser->room);
		page->top = shifted(page->top, lines, last);
		// Once scrolled to its end, the output page follows new output.
		page->top = page->kind == PAGE_OUTPUT && page->top == last ? SIZE_MAX : page->top;
		return;
	}
	size_t cursor = shifted(page->cursor, lines, length - 1);
	if (row_is_heading(&content->rows.items[cursor]))
		cursor = shifted(cursor, lines < 0 ? -1 : 1, length - 1);
	page->cursor = row_is_heading(&content->rows.items[cursor]) ? content->subject_row : cursor;
	page->selected =
		page->cursor == content->subject_row ? 0 : identity_of_row(browser, page->cursor);
}
