// The inside of a browser. Private to this folder.
#pragma once

#include "view/top/browser.h"
#include "view/top/page.h"

// A question in the last line.
struct prompt {
	const char *label; // NULL while there is none
	struct buffer answer;
	bool is_offer; // typing replaces the answer
	void (*accept)(struct browser *browser, const char *answer);
	bool is_eager; // the answer is accepted as it is typed
};

struct browser {
	struct top_source *source;
	VECTOR(struct page) pages; // the last is shown; there is always one
	char *event; // owned; NULL for the source's choice
	bool by_total, is_paused, is_final, wants_to_leave;
	struct prompt prompt;
	struct buffer message; // unescaped; it stays until the next key
	bool message_is_error;

	struct profile *profile; // never NULL once browser_refresh() has run
	struct content content;
	bool profile_is_stale, content_is_stale;
	struct screen screen; // of the last drawing
	size_t room; // the lines that the content then had
};

static inline struct page *browser_page(const struct browser *browser)
{
	return vector_last(&browser->pages);
}

static inline bool browser_is_live(const struct browser *browser)
{
	return browser->source->ops->advance;
}

// Remakes what is stale.
void browser_refresh(struct browser *browser);
// Takes the page's strings.
void browser_open(struct browser *browser, struct page page);
void browser_close(struct browser *browser);
// Moves the cursor, or else the text, by some lines.
void browser_move(struct browser *browser, ssize_t lines);

PRINTF(2) void browser_say(struct browser *browser, const char *format, ...);
// Shows and destroys an error. Returns whether there was one.
bool browser_complain(struct browser *browser, struct error *err);

// The page of keys, and the reminder in the last line.
void keys_put_list(struct buffer *out, const struct browser *browser);
void keys_put_hints(struct buffer *out, const struct browser *browser);
