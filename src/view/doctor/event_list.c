#include "view/doctor/event_list.h"

#include "base/escape.h"
#include "base/json.h"

#define NAME_WIDTH 26

static void put_json(struct json *json, const struct event_finding *event)
{
	json_object(json, NULL);
	json_text(json, "name", event->name);
	json_text(json, "kind", event->kind);
	json_bool(json, "counts", event->counts);
	json_bool(json, "samples", event->samples);
	json_bool(json, "fired", event->fired);
	json_text(json, "reason", event->reason);
	json_text(json, "description", event->description);
	json_end(json);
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

static void start_json(struct event_list *list)
{
	list->json = json_start(&list->out.text, JSON_SPACED);
	json_array(&list->json, "events");
}

void event_list_add(struct event_list *list, const struct event_finding *event)
{
	if (list->is_json) {
		if (!list->count++) {
			start_json(list);
			json_multiline(&list->json);
		}
		put_json(&list->json, event);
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
	if (!list->is_json)
		return;
	if (!list->count)
		start_json(list);
	json_end(&list->json);
	json_finish(&list->json);
}
