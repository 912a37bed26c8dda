#include "view/trace/trace.h"

#include "base/escape.h"
#include "base/json.h"
#include "view/facts/advice.h"
#include "view/trace/line.h"
#include "view/trace/summary.h"

struct trace_view {
	const struct trace_style *style;
	struct output *out;
	struct trace_stacks stacks;
	struct trace_summary summary;
	uint32_t hinted; // the last image that was considered for a hint
	struct string_set hinted_paths;
};

struct trace_view *trace_view_create(const struct trace_style *style, struct output *out)
{
	struct trace_view *view = xmalloc(sizeof(*view));
	*view = (struct trace_view){ .style = style, .out = out, .stacks.style = style };
	return view;
}

void trace_view_destroy(struct trace_view *view)
{
	if (!view)
		return;
	trace_stacks_deinit(&view->stacks);
	trace_summary_deinit(&view->summary);
	string_set_free(&view->hinted_paths);
	free(view);
}

void trace_view_put(struct trace_view *view, const struct capture *capture,
		    const struct capture_record *record)
{
	const struct trace_style *style = view->style;
	if (style->summary && record->kind == CAPTURE_SYSCALL)
		trace_summary_add(&view->summary, capture, &record->syscall);
	trace_line_writer *write =
		(style->json ? trace_json_writers : trace_text_writers)[record->kind];
	bool is_shown = style->lines;
	if (record->kind == CAPTURE_LOSS) // notes report the other kinds of loss
		is_shown = record->loss.kind == CAPTURE_LOSS_OVERFLOW && (is_shown || style->json);
	if (!is_shown || !write || view->out->failure)
		return;
	write(&(struct trace_line){ &view->out->text, style, &view->stacks, capture }, record);
	output_drain(view->out);
}

void trace_view_finish(struct trace_view *view, const struct capture *capture)
{
	if (view->style->summary)
		trace_summary_write(&view->summary, view->out, view->style, capture);
}

static void put_note(struct trace_view *view, const char *text)
{
	struct buffer *out = &view->out->text;
	if (view->style->json) {
		struct json json = json_start(out, JSON_SPACED);
		json_text(&json, "type", "note");
		json_text(&json, "text", text);
		json_finish(&json);
	} else {
		buffer_puts(out, "sonde: ");
		escape_text(out, text);
		buffer_putc(out, '\n');
	}
}

void trace_view_put_notes(struct trace_view *view, const struct capture *capture)
{
	// If the trace is complete, its JSON has only events.
	if (view->style->json && !capture->totals.lost && !capture->totals.gaps && !capture->damage)
		return;
	vector_for_each(note, &capture->notes)
		put_note(view, *note);
	if (capture->damage) {
		AUTO_FREE char *text =
			xasprintf("%s; this is the part before that", capture->damage->cause);
		put_note(view, text);
	}
}

bool trace_view_next_hint(struct trace_view *view, const struct capture *capture,
			  struct buffer *out)
{
	while (++view->hinted < view->stacks.nameless.count) {
		const struct capture_image *image = &capture->images.items[view->hinted];
		if (!view->stacks.nameless.items[view->hinted] ||
		    string_set_find(&view->hinted_paths, image->path))
			continue;
		string_set_add(&view->hinted_paths, image->path);
		out->size = 0;
		buffer_printf(out, "some frames in %s have no name. ", image->path);
		if (advice_put_remedy(out, image->kind, image->path, false)) {
			buffer_puts(out, ", then trace again.");
			return true;
		}
	}
	return false;
}
