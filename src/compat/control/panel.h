// What oprof_start shows and edits: opcontrol's settings as rows, under the daemon's state. It
// changes nothing by itself: keys that need opcontrol give the words to run it with.
#pragma once

#include "base/string_set.h"
#include "compat/control/settings.h"
#include "view/text/text.h"

struct panel_row {
	const char *label, *help;
	const char *option; // of opcontrol, or the word for --separate; NULL for an event
	bool has_box, has_value;
	bool is_on;
	char *value; // owned
	char *refusal; // owned: why the event does not work here, or NULL
};

struct panel {
	VECTOR(struct panel_row) rows;
	char *vmlinux; // owned: the option that turns kernel functions on
	size_t cursor, top;
	bool is_changed; // since the settings were loaded or stored
	const char *prompt; // if set, keys go to `typed`
	struct buffer typed;
	struct buffer message; // the outcome of the last key
	struct settings_file status; // the daemon's; empty if none runs
	double samples_per_s;
};

void panel_init(struct panel *panel, const struct settings_file *settings);
void panel_deinit(struct panel *panel);

// Adds the options that store the rows.
void panel_put_options(const struct panel *panel, struct string_set *words);

void panel_toggle(struct panel *panel);
// Gives the row under the cursor a value, or leaves a message that says why not.
void panel_set_value(struct panel *panel, const char *value);

void panel_draw(struct panel *panel, struct buffer *out, const struct screen *screen,
		size_t height);
