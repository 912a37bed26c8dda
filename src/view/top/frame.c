// One screenful: a title, the facts, the page and a footer.
#include "base/escape.h"
#include "view/facts/facts.h"
#include "view/report/table.h"
#include "view/top/browser.h"
#include "view/top/state.h"
#include "view/top/terminal.h"

// On a narrower screen, text is laid out for this width and clipped.
#define MIN_WIDTH 40
#define MAX_NOTES 2
#define LAST_OUTPUT KIB(1)
// Rows are laid out in blocks of this many, so that the columns keep still as the cursor moves.
#define BLOCK_ROWS 128

static void put_state(struct buffer *out, const struct browser *browser)
{
	struct top_source *source = browser->source;
	if (!browser_is_live(browser))
		return;
	AUTO_BUFFER struct buffer ending = { 0 };
	bool has_ended = (browser->is_final || browser->is_paused) &&
			 source->ops->put_ending(source, &ending);
	buffer_puts(out, browser->is_paused ? "PAUSED  " : has_ended ? "" : "LIVE  ");
	escape_text(out, buffer_text(&ending));
	buffer_puts(out, has_ended ? "  " : "");
}

// The path of pages that led to this one.
static void put_breadcrumbs(struct buffer *out, const struct browser *browser)
{
	static const char *const plurals[] = { [ROW_FUNCTION] = "Functions",
					       [ROW_IMAGE] = "Images",
					       [ROW_THREAD] = "Threads",
					       [ROW_PROCESS] = "Processes" };
	const struct top_page *last = browser_page(browser);
	vector_for_each(page, &browser->pages) {
		if (page->within && page != last)
			buffer_printf(out, "%s > ", page->title);
	}
	if (last->kind != PAGE_LIST)
		return buffer_puts(out, last->title);
	buffer_puts(out, plurals[last->by]);
	if (last->within)
		buffer_printf(out, " of %s", last->title);
	if (row_kind_is_code(last->by))
		buffer_puts(out, browser->by_total ? " by total" : " by self");
	if (last->filter) {
		buffer_puts(out, ", matching ");
		escape_text(out, last->filter);
	}
}

static void put_title(struct buffer *out, const struct browser *browser)
{
	const struct screen *screen = &browser->screen;
	const struct top_page *page = browser_page(browser);
	const struct content *content = &browser->content;
	AUTO_BUFFER struct buffer left = { 0 };
	AUTO_BUFFER struct buffer right = { 0 };
	buffer_puts(&left, " sonde top  ");
	put_state(&left, browser);
	put_breadcrumbs(&left, browser);
	size_t length = content_length(content);
	if (page->kind == PAGE_LIST && content->rows.count)
		buffer_printf(&right, "  %zu/%zu ", page->cursor + 1, length);
	else if (length > browser->room)
		buffer_printf(&right, "  %zu%% ",
			      100 * MIN(MIN(page->top, length) + browser->room, length) / length);

	AUTO_BUFFER struct buffer fitted = { 0 };
	text_fit_start(&fitted, screen, buffer_text(&left), screen->width - right.size);
	text_style(out, screen, STYLE_BAR);
	buffer_puts(out, buffer_text(&fitted));
	text_pad(out, screen->width - right.size - text_width(fitted.data));
	buffer_printf(out, "%s\n", buffer_text(&right));
}

// Copies at most `most` lines, and returns their number.
static size_t put_lines(struct buffer *out, struct buffer *text, size_t most)
{
	size_t count = 0;
	for (const char *line = buffer_text(text); *line && count < most; count++) {
		size_t size = strcspn(line, "\n");
		buffer_printf(out, "%.*s\n", (int)size, line);
		line += size + (line[size] == '\n');
	}
	return count;
}

static void put_last_output(struct buffer *out, const struct browser *browser)
{
	AUTO_BUFFER struct buffer output = { 0 };
	if (browser_is_live(browser))
		browser->source->ops->put_output(browser->source, &output, LAST_OUTPUT);
	while (output.size && strchr("\r\n", output.data[output.size - 1]))
		output.size--;
	if (!output.size)
		return;
	AUTO(content_clear) struct content lines = { 0 };
	content_of_output(&lines, (struct span){ (void *)output.data, output.size });
	text_put_styled(out, &browser->screen, STYLE_BOLD, 0, "Output    ");
	if (lines.starts.count)
		content_put_line(out, &lines, lines.starts.count - 1);
	buffer_putc(out, '\n');
}

// The facts get at most a third of the screen; notes are dropped first. Returns the number of
// lines.
static size_t put_facts(struct buffer *out, const struct browser *browser, size_t height)
{
	if (browser_page(browser)->kind > PAGE_CODE)
		return 0;
	AUTO_BUFFER struct buffer facts = { 0 };
	AUTO_BUFFER struct buffer output = { 0 };
	put_last_output(&output, browser);
	bool has_output = output.size && height >= 15;
	size_t most = height / 3 - has_output;
	facts_put_header(&facts, &browser->screen, browser->profile, MAX_NOTES);
	AUTO_BUFFER struct buffer trial = { 0 };
	if (put_lines(&trial, &facts, most + 1) > most && browser->profile->facts.notes.count) {
		facts.size = 0;
		facts_put_header(&facts, &browser->screen, browser->profile, 0);
		text_labelled(&facts, &browser->screen, "Note      ", "press i to read the notes");
	}
	return put_lines(out, &facts, most) + put_lines(out, &output, has_output);
}

static void put_heading(struct buffer *out, const struct browser *browser, size_t index)
{
	const struct content *content = &browser->content;
	bool is_above = index < content->subject_row, unicode = browser->screen.unicode;
	size_t count = is_above ? index : content->rows.count - index - 1;
	const char *rule = unicode ? "\u2500" : "-";
	const char *arrow = is_above ? (unicode ? "\u2191" : "^") : (unicode ? "\u2193" : "v");
	text_style(out, &browser->screen, STYLE_FAINT);
	buffer_printf(out, "%s%s %s %s ", rule, rule, arrow,
		      phrase_counted(count, is_above ? "caller" : "callee").text);
	for (size_t i = 0; i < browser->screen.width; i++)
		buffer_puts(out, rule);
}

// The heaviest calls are around their function, so it starts near the middle.
static void scroll_to_cursor(struct top_page *page, const struct content *content, size_t room)
{
	if (page->kind == PAGE_CALLS && !page->selected)
		page->top = page->cursor - MIN(page->cursor, room / 3);
	page->top = MIN(page->top, page->cursor);
	page->top = MAX(page->top, page->cursor + 1 - MIN(page->cursor + 1, room));
	page->top = MIN(page->top, content->rows.count - MIN(content->rows.count, room));
}

static void put_rows(struct buffer *out, struct browser *browser, bool has_headings)
{
	const struct content *content = &browser->content;
	struct top_page *page = browser_page(browser);
	scroll_to_cursor(page, content, browser->room);
	size_t first = page->top / BLOCK_ROWS * BLOCK_ROWS;
	struct rows block = { content->rows.items + first,
			      MIN(content->rows.count - first, BLOCK_ROWS + browser->room),
			      .kind = content->rows.kind };
	struct output table = { .is_kept = true };
	table_write(&table, &browser->screen,
		    &(struct table){ browser->profile, &block, block.count });
	AUTO(content_clear) struct content lines = { .text = table.text };
	content_find_lines(&lines);

	put_lines(out, &lines.text, has_headings);
	for (size_t i = page->top; i < page->top + browser->room; i++) {
		if (i == page->cursor)
			text_style(out, &browser->screen, STYLE_BAR);
		if (i < content->rows.count && row_is_heading(&content->rows.items[i]))
			put_heading(out, browser, i);
		else if (i < content->rows.count)
			content_put_line(out, &lines, 1 + i - first);
		buffer_putc(out, '\n');
	}
}

// Returns the highlighted line, or SIZE_MAX if there is none.
static size_t scroll_to_hot_line(struct top_page *page, const struct content *content, size_t room)
{
	if (!content->marks.count)
		return SIZE_MAX;
	size_t offset = content->marks.items[page->rank % content->marks.count].offset, line = 0;
	while (content->starts.items[line] < offset)
		line++;
	if (!page->has_scrolled && (line < page->top || line >= page->top + room))
		page->top = line - MIN(line, room / 2);
	page->has_scrolled = true;
	return line;
}

static void put_text(struct buffer *out, const struct browser *browser)
{
	struct top_page *page = browser_page(browser);
	size_t hot = scroll_to_hot_line(page, &browser->content, browser->room);
	size_t length = browser->content.starts.count;
	size_t top = MIN(page->top, length - MIN(length, browser->room));
	for (size_t i = top; i < top + browser->room; i++) {
		if (i == hot)
			text_style(out, &browser->screen, STYLE_BAR);
		if (i < length)
			content_put_line(out, &browser->content, i);
		buffer_putc(out, '\n');
	}
}

static void put_prompt(struct buffer *out, struct browser *browser)
{
	const struct screen *screen = &browser->screen;
	struct prompt *prompt = &browser->prompt;
	AUTO_BUFFER struct buffer answer = { 0 };
	escape_text(&answer, buffer_text(&prompt->answer));
	text_style(out, screen, STYLE_BOLD);
	buffer_printf(out, "%s: ", prompt->label);
	text_style(out, screen, NULL);
	text_style(out, screen, prompt->shows_default ? STYLE_FAINT : NULL);
	text_fit(out, screen, buffer_text(&answer), screen->width - strlen(prompt->label) - 3);
	buffer_puts(out, "_\n");
}

static void put_footer(struct buffer *out, struct browser *browser)
{
	if (browser->prompt.label)
		put_prompt(out, browser);
	else if (browser->message_is_error)
		text_paragraph(out, &browser->screen, "Error: ", STYLE_HOT,
			       buffer_text(&browser->message));
	else if (browser->message.size)
		text_paragraph(out, &browser->screen, "", NULL, buffer_text(&browser->message));
	else
		keys_put_hints(out, browser);
}

void browser_draw(struct browser *browser, struct buffer *out, struct screen screen, size_t height)
{
	screen.width = MAX(screen.width, MIN_WIDTH);
	browser->content_is_stale |= screen.width != browser->screen.width;
	browser->screen = screen;
	browser_refresh(browser);

	AUTO_BUFFER struct buffer whole_footer = { 0 };
	AUTO_BUFFER struct buffer footer = { 0 };
	AUTO_BUFFER struct buffer middle = { 0 };
	put_footer(&whole_footer, browser);
	// As the screen shrinks, the page is the last to go.
	bool has_title = height >= 4, has_headings = height >= 5 && browser->content.rows.count;
	bool has_footer = height >= 3 || browser->prompt.label || browser->message.size;
	size_t used = has_title + has_headings +
		      put_lines(&footer, &whole_footer, height / 6 + has_footer);
	used += height >= 6 ? put_facts(&middle, browser, height) : 0;
	if (middle.size && height >= 20) {
		buffer_putc(&middle, '\n');
		used++;
	}
	browser->room = height - MIN(used, height);
	if (browser->content.rows.count && browser->room)
		put_rows(&middle, browser, has_headings);
	else
		put_text(&middle, browser);
	if (has_title)
		put_title(out, browser);
	buffer_put(out, middle.data, middle.size);
	buffer_put(out, footer.data, footer.size);
}
