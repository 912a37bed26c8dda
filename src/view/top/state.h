// A browser's state. Private to this folder.
#pragma once

#include "view/text/text.h"
#include "view/top/page.h"
#include "view/top/source.h"

struct browser;

// A question in the footer.
struct prompt {
	const char *label; // NULL while there is none
	struct buffer answer;
	bool shows_default; // typing replaces the answer
	void (*accept)(struct browser *browser, const char *answer);
	bool is_incremental; // the answer is accepted as it is typed
};

struct browser {
	struct top_source *source;
	VECTOR(struct top_page) pages; // the last is shown; there is always one
	char *event; // owned; NULL for the source's choice
	bool by_total, is_paused, is_final, wants_to_quit;
	struct prompt prompt;
	struct buffer message; // unescaped; it stays until the next key
	bool message_is_error;

	struct profile *profile; // never NULL once browser_refresh() has run
	struct content content;
	bool profile_is_stale, content_is_stale;
	struct screen screen; // of the last drawing
	size_t room; // the lines that the content then had
};

static inline struct top_page *browser_page(const struct browser *browser)
{
	return vector_last(&browser->pages);
}

static inline bool browser_is_live(const struct browser *browser)
{
	return browser->source->ops->advance;
}

// Rebuilds the profile and the content if they are stale.
void browser_refresh(struct browser *browser);
// Takes the page's strings.
void browser_open(struct browser *browser, struct top_page page);
void browser_close(struct browser *browser);
// Moves the cursor, or else the text, by some lines.
void browser_move(struct browser *browser, ssize_t lines);

PRINTF(2) void browser_say(struct browser *browser, const char *format, ...);
// Shows and destroys an error. Returns whether there was one.
bool browser_show_error(struct browser *browser, struct error *err);

// The page of keys, and the hints in the footer.
void keys_put_list(struct buffer *out, const struct browser *browser);
void keys_put_hints(struct buffer *out, const struct browser *browser);
