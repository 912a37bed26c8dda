// The output of `sonde trace`: a line for each call, signal, exit and loss, and a summary. It sees
// only a capture's tables and records, so a running trace and a saved one read the same.
#pragma once

#include "view/text/output.h"
#include "view/trace/call.h"
#include "view/trace/style.h"

struct trace_view;

// The view borrows `style` and `out`.
struct trace_view *trace_view_create(const struct trace_style *style, struct output *out);
void trace_view_destroy(struct trace_view *view);

// Appends whole lines. Every record must be from one capture; kinds that are no part of a trace are
// ignored.
void trace_view_put(struct trace_view *view, const struct capture *capture,
		    const struct capture_record *record);
// After the last record: appends the summary, if the style has one.
void trace_view_finish(struct trace_view *view, const struct capture *capture);
// At the very end: appends the capture's notes, and says if it is damaged.
void trace_view_put_notes(struct trace_view *view, const struct capture *capture);
// Replaces `out` with advice on the next image whose frames were shown without names. Returns false
// when there are no more.
bool trace_view_next_hint(struct trace_view *view, const struct capture *capture,
			  struct buffer *out);
