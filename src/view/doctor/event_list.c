#include "view/doctor/event_list.h"

#include "base/escape.h"
#include "view/text/fields.h"

#define NAME_WIDTH 26

static void put_json(struct buffer *out, const struct event_finding *event)
{
	struct fields fields = { out, FIELDS_JSON };
	fields_text(&fields, "name", event->name);
	fields_text(&fields, "kind", event->kind);
	fields_flag(&fields, "counts", event->counts);
	fields_flag(&fields, "samples", event->samples);
	fields_flag(&fields, "fired", event->fired);
	fields_text(&fields, "reason", event->reason);
	fields_text(&fields, "description", event->description);
}

static void put_line(struct event_list *list, const char *works, const char *name, const char *kind,
		     const char *remark, const char *style)
{
	struct buffer *out = &list->out.text;
	const struct screen *screen = &list->screen;
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_FREE char *line =
		xasprintf("%-6s %-8s %-*s %s", works, kind, NAME_WIDTH, name, remark ?: "");
	escape_text(&text, line);
	while (text.data[text.size - 1] == ' ')
		text.size--;
	text_style(out, screen, style);
	// Only the remark may be cut short.
	text_fit_start(out, screen, buffer_text(&text),
		       MAX(screen->width, strlen(line) - strlen(remark ?: "")));
	text_style(out, screen, NULL);
	buffer_putc(out, '\n');
}

void event_list_add(struct event_list *list, const struct event_finding *event)
{
	struct buffer *out = &list->out.text;
	if (list->is_json) {
		buffer_puts(out, list->count++ ? ",\n  {" : "{\"events\": [\n  {");
		put_json(out, event);
		buffer_putc(out, '}');
		return;
	}
	if (!list->count++)
		put_line(list, "Works", "Event", "Kind", "What it is, or why not", STYLE_BOLD);
	// A software event is sure to count what it says, however seldom that happens.
	bool is_proven = event->fired || string_equal(event->kind, "software");
	const char *works = !event->counts  ? "no" :
			    !event->samples ? "count" :
			    is_proven	    ? "yes" :
					      "opens";
	put_line(list, works, event->name, event->kind, event->reason ?: event->description,
		 event->counts ? NULL : STYLE_FAINT);
}

void event_list_end(struct event_list *list)
{
	if (list->is_json)
		buffer_puts(&list->out.text, list->count ? "\n]}\n" : "{\"events\": []}\n");
}
