// The output of `sonde report`, in each of its formats.
#pragma once

#include "view/report/table.h"

struct report {
	struct table table; // its `count` is the most rows to show
	struct screen screen;
	size_t height; // text shows fewer rows to stay within this many lines; 0 for no limit
	const char *legend; // a line of text about how to read the table; may be NULL
};

void report_write_text(struct output *out, const struct report *report);
void report_write_json(struct output *out, const struct report *report);
void report_write_csv(struct output *out, const struct report *report);
