// What each key does: it goes to the prompt, moves the cursor, or runs an action.
#include <limits.h>

#include "base/escape.h"
#include "view/top/browser.h"
#include "view/top/state.h"
#include "view/top/terminal.h"

#define FAR (SSIZE_MAX / 2)
#define MAX_ANSWER 4096

static void ask(struct browser *browser, const char *label, const char *initial,
		void (*accept)(struct browser *browser, const char *answer))
{
	struct prompt *prompt = &browser->prompt;
	*prompt = (struct prompt){ label, prompt->answer, true, accept };
	prompt->answer.size = 0;
	buffer_puts(&prompt->answer, initial);
}

static char *title_of(const char *prefix, const char *name)
{
	AUTO_BUFFER struct buffer title = { 0 };
	escape_text(&title, name);
	return xasprintf("%s%s", prefix, buffer_text(&title));
}

// NULL on a page of text.
static const struct row *selected_row(const struct browser *browser)
{
	const struct rows *rows = &browser->content.rows;
	return rows->count ? &rows->items[browser_page(browser)->cursor] : NULL;
}

static void open_function(struct browser *browser, enum page_kind kind, uint32_t function)
{
	const struct profile *profile = browser->profile;
	if (function == PROFILE_TRUNCATED)
		return browser_say(browser, "That stands for callers which could not be found.");
	browser_open(browser, (struct top_page){
				      kind,
				      title_of(kind == PAGE_CODE ? "Code of " : "Calls of ",
					       name_of_item(profile, ROW_FUNCTION, function)),
				      .subject = identity_of_item(profile, ROW_FUNCTION, function),
			      });
}

static void open_subset(struct browser *browser, enum row_kind kind, uint32_t item)
{
	const struct profile *profile = browser->profile;
	const char *name = name_of_item(profile, kind, item);
	struct top_page page = { PAGE_LIST, title_of("", name), .within_kind = kind };
	if (kind == ROW_IMAGE) {
		page.within = xstrdup(name);
	} else {
		const struct profile_task *task = &profile->tasks.items[item];
		page.within = xasprintf("%u", kind == ROW_THREAD ? task->tid : task->pid);
	}
	browser_open(browser, page);
}

static void enter(struct browser *browser)
{
	const struct top_page *page = browser_page(browser);
	const struct row *row = selected_row(browser);
	if (!row)
		return;
	if (page->by != ROW_FUNCTION)
		return open_subset(browser, page->by, row->item);
	bool is_subject = page->kind == PAGE_CALLS && page->cursor == browser->content.subject_row;
	bool has_stacks = profile_form(browser->profile)->has_stacks;
	open_function(browser, has_stacks && !is_subject ? PAGE_CALLS : PAGE_CODE, row->item);
}

static void lay_out_again(struct browser *browser)
{
	struct top_page *page = browser_page(browser);
	page->top = page->rank = 0;
	page->has_scrolled = false;
	browser->content_is_stale = true;
}

static void annotate(struct browser *browser)
{
	struct top_page *page = browser_page(browser);
	const struct row *row = selected_row(browser);
	if (row && page->by == ROW_FUNCTION)
		return open_function(browser, PAGE_CODE, row->item);
	if (page->kind != PAGE_CODE)
		return;
	struct layout_options *layout = &page->layout;
	bool had_both = layout->source && layout->assembly;
	layout->source = !layout->assembly;
	layout->assembly = layout->source || had_both;
	lay_out_again(browser);
}

static void unfold(struct browser *browser)
{
	if (browser_page(browser)->kind != PAGE_CODE)
		return;
	browser_page(browser)->layout.all ^= true;
	lay_out_again(browser);
}

static void next_hot_line(struct browser *browser)
{
	browser_page(browser)->rank++;
	browser_page(browser)->has_scrolled = false;
}

static void set_filter(struct browser *browser, const char *text)
{
	struct top_page *page = browser_page(browser);
	free(page->filter);
	page->filter = *text ? xstrdup(text) : NULL;
	browser->content_is_stale = true;
}

static void go_back(struct browser *browser)
{
	if (browser_page(browser)->filter)
		set_filter(browser, "");
	else
		browser_close(browser);
}

static struct top_page *return_to_list(struct browser *browser)
{
	while (browser_page(browser)->kind != PAGE_LIST)
		browser_close(browser);
	browser_page(browser)->selected = 0;
	browser->content_is_stale = true;
	return browser_page(browser);
}

static void filter(struct browser *browser)
{
	ask(browser, "Filter", return_to_list(browser)->filter ?: "", set_filter);
	browser->prompt.is_incremental = true;
}

static void sort(struct browser *browser)
{
	return_to_list(browser);
	browser->by_total ^= true;
}

static void regroup(struct browser *browser)
{
	static const enum row_kind next[] = { [ROW_FUNCTION] = ROW_IMAGE,
					      [ROW_IMAGE] = ROW_PROCESS,
					      [ROW_PROCESS] = ROW_THREAD,
					      [ROW_THREAD] = ROW_FUNCTION };
	struct top_page *page = return_to_list(browser);
	page->by = next[page->by];
	set_filter(browser, "");
}

static void show_event(struct browser *browser, const char *name)
{
	free(browser->event);
	browser->event = name ? xstrdup(name) : NULL;
	browser->profile_is_stale = true;
}

static void next_event(struct browser *browser)
{
	const struct profile_facts *facts = &browser->profile->facts;
	if (facts->events.count < 2)
		return browser_say(browser, "There is no other event.");
	vector_for_each(event, &facts->events) {
		size_t next = (event - facts->events.items + 1) % facts->events.count;
		if (event->name == facts->measure.name)
			show_event(browser, facts->events.items[next].name);
	}
}

static void resume(struct browser *browser)
{
	browser->is_paused = false;
	browser_advance(browser);
}

static void toggle_pause(struct browser *browser)
{
	if (browser->is_paused)
		resume(browser);
	else
		browser->is_paused = true;
}

static void reset(struct browser *browser)
{
	browser->source->ops->reset(browser->source);
	resume(browser);
}

static void reconfigure(struct browser *browser, const char *events, const char *rate)
{
	struct top_source *source = browser->source;
	AUTO_BUFFER struct buffer shown = { 0 };
	AUTO_BUFFER struct buffer message = { 0 };
	browser_show_error(browser,
			   source->ops->reconfigure(source, events, rate, &shown, &message));
	if (shown.size)
		show_event(browser, buffer_text(&shown));
	if (message.size)
		browser_say(browser, "%s", buffer_text(&message));
	resume(browser);
}

static void set_event(struct browser *browser, const char *name)
{
	reconfigure(browser, name, NULL);
}

static void choose_event(struct browser *browser)
{
	if (browser->is_final)
		next_event(browser);
	else
		ask(browser, "Events to sample", browser->profile->facts.measure.name, set_event);
}

static void set_rate(struct browser *browser, const char *rate)
{
	reconfigure(browser, NULL, rate);
}

static void choose_rate(struct browser *browser)
{
	uint32_t now_hz = browser->profile->facts.measure.frequency_hz;
	AUTO_FREE char *initial = now_hz ? xasprintf("%u", now_hz) : NULL;
	ask(browser, "Samples a second", initial ?: "", set_rate);
}

static void save_as(struct browser *browser, const char *path)
{
	AUTO_BUFFER struct buffer message = { 0 };
	if (!browser_show_error(browser,
				browser->source->ops->save(browser->source, path, &message)))
		browser_say(browser, "%s", buffer_text(&message));
}

static void save(struct browser *browser)
{
	ask(browser, "Save as", browser->source->save_path, save_as);
}

static void toggle_page(struct browser *browser, enum page_kind kind, const char *title)
{
	enum page_kind shown = browser_page(browser)->kind;
	if (shown > PAGE_CODE)
		browser_close(browser);
	if (shown != kind)
		browser_open(browser,
			     (struct top_page){ kind, xstrdup(title),
						.top = kind == PAGE_OUTPUT ? SIZE_MAX : 0 });
}

static void show_output(struct browser *browser)
{
	toggle_page(browser, PAGE_OUTPUT, "Output");
}

static void show_facts(struct browser *browser)
{
	toggle_page(browser, PAGE_FACTS, "What was measured and missed");
}

static void show_keys(struct browser *browser)
{
	toggle_page(browser, PAGE_KEYS, "Keys");
}

static void quit(struct browser *browser)
{
	browser->wants_to_quit = true;
}

enum binding_need {
	ANY_SOURCE,
	RECORDING,
	RUNNING
};

struct binding {
	int keys[4];
	const char *name;
	void (*act)(struct browser *browser);
	enum binding_need need;
	const char *help;
};

// In the order of the help.
static const struct binding bindings[] = {
	{ { TERMINAL_ENTER, TERMINAL_RIGHT, 'l' },
	  "Enter",
	  enter,
	  ANY_SOURCE,
	  "Open the callers and callees; once more, the code" },
	{ { TERMINAL_ESCAPE, TERMINAL_LEFT, TERMINAL_BACKSPACE, 'h' },
	  "Esc",
	  go_back,
	  ANY_SOURCE,
	  "Drop the filter, or go back" },
	{ { 'a' },
	  "a",
	  annotate,
	  ANY_SOURCE,
	  "Open the code; there: source, both, or instructions" },
	{ { 'n' }, "n", next_hot_line, ANY_SOURCE, "Go to the next hottest line of the code" },
	{ { 'u' }, "u", unfold, ANY_SOURCE, "Unfold or fold the cold code" },
	{ { '/' }, "/", filter, ANY_SOURCE, "Filter by a part of the name or the image" },
	{ { 's' }, "s", sort, ANY_SOURCE, "Sort by self or by total" },
	{ { 'b' }, "b", regroup, ANY_SOURCE, "List functions, images, processes or threads" },
	{ { '\t' }, "Tab", next_event, ANY_SOURCE, "Show the next of several events" },
	{ { 'e' }, "e", choose_event, ANY_SOURCE, "Choose the event" },
	{ { 'f', 'F' }, "f", choose_rate, RUNNING, "Choose the rate" },
	{ { 'p' }, "p", toggle_pause, RECORDING, "Pause the screen, while sampling goes on" },
	{ { 'r' }, "r", reset, RUNNING, "Reset the counts" },
	{ { 'w' }, "w", save, RECORDING, "Save a capture" },
	{ { 'o' }, "o", show_output, RECORDING, "Show the command's output" },
	{ { 'i' }, "i", show_facts, ANY_SOURCE, "Show all that was measured and missed" },
	{ { '?' }, "?", show_keys, ANY_SOURCE, "Show these keys" },
	{ { 'q' }, "q", quit, ANY_SOURCE, "Quit, which ends a command that sonde started" },
};

void keys_put_list(struct buffer *out, const struct browser *browser)
{
	text_put_styled(out, &browser->screen, STYLE_BOLD, 8, "Arrows");
	buffer_puts(out, "  Move; so do j, k, PgUp, PgDn, Space, Home and End\n");
	array_for_each(binding, bindings) {
		if (binding->need && !browser_is_live(browser))
			continue;
		text_put_styled(out, &browser->screen, STYLE_BOLD, 8, binding->name);
		buffer_printf(out, "  %s\n", binding->help);
	}
	text_put_styled(out, &browser->screen, STYLE_BOLD, 8, "Ctrl-L");
	buffer_puts(out, "  Draw the screen again\n");
}

void keys_put_hints(struct buffer *out, const struct browser *browser)
{
	const struct top_page *page = browser_page(browser);
	bool is_list = page->kind == PAGE_LIST, is_code = page->kind == PAGE_CODE;
	bool on_subject = !is_list && page->cursor == browser->content.subject_row;
	const struct {
		bool applies;
		const char *key, *text;
	} hints[] = {
		{ true, "?", "keys" },
		{ true, "q", "quit" },
		{ page->kind < PAGE_CODE, "Enter",
		  page->by   ? "open" :
		  on_subject ? "code" :
			       "calls" },
		{ browser->pages.count > 1, "Esc", "back" },
		{ is_code, "n", "next hot" },
		{ is_code, "a", "source/asm" },
		{ is_code, "u", page->layout.all ? "fold" : "unfold" },
		{ is_list, "/", "filter" },
		{ is_list, "s", "sort" },
		{ !browser->is_final, "p", browser->is_paused ? "resume" : "pause" },
		{ !browser->is_final, "r", "reset" },
		{ browser_is_live(browser), "w", "save" },
		{ is_list, "b", "group" },
		{ is_list && !browser->is_final, "e", "event" },
		{ is_list && !browser->is_final, "f", "rate" },
	};
	size_t used = 0;
	array_for_each(hint, hints) {
		used += hint->applies ? strlen(hint->key) + strlen(hint->text) + 3 : 0;
		if (!hint->applies || used > browser->screen.width + 2)
			continue;
		text_put_styled(out, &browser->screen, STYLE_BOLD, 0, hint->key);
		buffer_printf(out, " %s  ", hint->text);
	}
}

static void edit(struct prompt *prompt, int key)
{
	struct buffer *answer = &prompt->answer;
	bool is_text = key >= ' ' && key <= UINT8_MAX;
	if (key == TERMINAL_CONTROL('u') || (is_text && prompt->shows_default))
		answer->size = 0;
	if (is_text && answer->size < MAX_ANSWER)
		buffer_putc(answer, (char)key);
	if (key == TERMINAL_BACKSPACE)
		text_drop_last(answer);
	prompt->shows_default = false;
}

static void answer(struct browser *browser, int key)
{
	struct prompt *prompt = &browser->prompt;
	if (key == TERMINAL_ENTER || key == TERMINAL_ESCAPE)
		prompt->label = NULL;
	edit(prompt, key == TERMINAL_ESCAPE ? TERMINAL_CONTROL('u') : key);
	if (prompt->is_incremental || (key == TERMINAL_ENTER && prompt->answer.size))
		prompt->accept(browser, buffer_text(&prompt->answer));
}

// 0 for a key that moves nothing.
static ssize_t distance_of(int key, size_t room)
{
	ssize_t screenful = (ssize_t)MAX(room, 2) - 1;
	const struct {
		int key, letter;
		ssize_t lines;
	} moves[] = {
		{ TERMINAL_UP, 'k', -1 },
		{ TERMINAL_DOWN, 'j', 1 },
		{ TERMINAL_PAGE_UP, TERMINAL_CONTROL('b'), -screenful },
		{ TERMINAL_PAGE_DOWN, ' ', screenful },
		{ TERMINAL_HOME, 'g', -FAR },
		{ TERMINAL_END, 'G', FAR },
	};
	array_for_each(move, moves) {
		if (key == move->key || key == move->letter)
			return move->lines;
	}
	return 0;
}

static const struct binding *binding_of(int key)
{
	array_for_each(binding, bindings) {
		array_for_each(own, binding->keys) {
			if (key && *own == key)
				return binding;
		}
	}
	return NULL;
}

// Asks the source, since the screen may be out of date, above all during a pause.
static bool has_ended(const struct browser *browser)
{
	AUTO_BUFFER struct buffer ending = { 0 };
	return browser->source->ops->put_ending(browser->source, &ending);
}

bool browser_press(struct browser *browser, int key)
{
	const struct binding *binding = binding_of(key);
	ssize_t distance = distance_of(key, browser->room);
	if (!browser->prompt.label)
		browser_refresh(browser);
	browser_say(browser, "%s", "");
	if (browser->prompt.label)
		answer(browser, key);
	else if (distance)
		browser_move(browser, distance);
	else if (binding && binding->need && !browser_is_live(browser))
		browser_say(browser, "That key is for a live recording.");
	else if (binding && binding->need == RUNNING && has_ended(browser))
		browser_say(browser, "The recording has ended.");
	else if (binding)
		binding->act(browser);
	return !browser->wants_to_quit;
}
