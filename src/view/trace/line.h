// One event of a trace, as a line of text or JSON. Private to the trace view.
#pragma once

#include "view/trace/call.h"
#include "view/trace/stack.h"

struct trace_line {
	struct buffer *out;
	const struct trace_style *style;
	struct trace_stacks *stacks;
	const struct capture *capture;
};

// By kind of record; NULL for those that have no line.
typedef void trace_line_writer(const struct trace_line *line, const struct capture_record *record);
extern trace_line_writer *const trace_text_writers[CAPTURE_KIND_LIMIT];
extern trace_line_writer *const trace_json_writers[CAPTURE_KIND_LIMIT];

static inline uint64_t trace_line_time(const struct trace_line *line, uint64_t time_ns)
{
	if (line->style->absolute_time)
		return line->capture->meta.monotonic_ns + time_ns;
	return capture_trace_time(line->capture, time_ns);
}
