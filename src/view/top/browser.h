// The interactive view of a profile: it turns keys into state, and state into a screenful of text.
// It does no terminal I/O. Use it from one thread.
#pragma once

#include "view/text/text.h"
#include "view/top/source.h"

struct browser;

// It borrows `source`, and takes `first`, which is NULL for a recording.
struct browser *browser_create(struct top_source *source, struct profile *first);
void browser_destroy(struct browser *browser);

// Takes a key as terminal_key() gives it. Returns false if the user wants to quit.
bool browser_press(struct browser *browser, int key);
// Takes in the latest samples, unless the browser is paused.
void browser_advance(struct browser *browser);
// Appends at most `height` lines.
void browser_draw(struct browser *browser, struct buffer *out, struct screen screen, size_t height);
