// Dispatches a key to the prompt, the cursor or an action, and writes the help on keys.
#include <limits.h>

#include "view/top/actions.h"
#include "view/top/browser.h"
#include "view/top/terminal.h"

#define FAR (SSIZE_MAX / 2)
#define MAX_ANSWER 4096

void keys_put_list(struct buffer *out, const struct browser *browser)
{
	text_put_styled(out, &browser->screen, STYLE_BOLD, 8, "Arrows");
	buffer_puts(out, "  Move; so do j, k, PgUp, PgDn, Space, Home and End\n");
	for (const struct binding *binding = bindings; binding->name; binding++) {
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
	for (const struct binding *binding = bindings; binding->name; binding++) {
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
