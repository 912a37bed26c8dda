#include "cli/daemon_show.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/moment.h"
#include "cli/options/reading.h"
#include "daemon/control.h"
#include "view/text/fields.h"

struct extent {
	size_t slices;
	uint64_t size, start_ns, end_ns;
};

static struct extent extent_of(const char *dir, const char *name)
{
	AUTO(slices_free) struct slices slices = { 0 };
	error_destroy(session_slices(dir, name, &slices));
	struct extent extent = { slices.count };
	vector_for_each(slice, &slices) {
		extent.size += slice->size;
		extent.start_ns = extent.start_ns ?: slice->start_ns;
		extent.end_ns = MAX(extent.end_ns, slice->end_ns);
	}
	return extent;
}

static void put_extent(struct fields *fields, struct extent extent)
{
	fields_number(fields, "slices", extent.slices);
	fields_number(fields, "bytes", extent.size);
	fields_number(fields, "start_ns", extent.start_ns);
	fields_number(fields, "end_ns", extent.end_ns);
}

static void status_json(struct buffer *out, const char *dir, const char *log,
			const struct settings_file *status)
{
	static const char *const numbers[][2] = {
		{ "pid", CONTROL_PID },
		{ "started_ns", CONTROL_STARTED_NS },
		{ "recorded_ns", CONTROL_RECORDED_NS },
		{ "samples", CONTROL_SAMPLES },
		{ "truncated", CONTROL_TRUNCATED },
		{ "lost", CONTROL_LOST },
		{ "max_size", CONTROL_MAX_SIZE },
	};
	struct fields fields = { out, FIELDS_JSON_LINES };
	buffer_putc(out, '{');
	fields_text(&fields, "state", settings_get(status, CONTROL_STATE) ?: "stopped");
	fields_text(&fields, "trouble", settings_get(status, CONTROL_TROUBLE));
	fields_text(&fields, "session_dir", dir);
	fields_text(&fields, "log", log);
	fields_text(&fields, "cgroup", settings_get(status, CONTROL_SCOPE));
	fields_text(&fields, "rates", settings_get(status, CONTROL_RATES));
	array_for_each(number, numbers)
		fields_number(&fields, (*number)[0], settings_number(status, (*number)[1]));
	put_extent(&fields, extent_of(dir, SESSION_CURRENT));
	buffer_puts(out, "\n}\n");
}

static PRINTF(3) void put_line(struct output *out, const char *label, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	struct screen screen = reading_screen(out->fd, NULL);
	screen.width = SIZE_MAX;
	text_paragraph(&out->text, &screen, label, STYLE_BOLD, text);
}

static void put_running(struct output *out, const struct settings_file *status)
{
	const char *trouble = settings_get(status, CONTROL_TROUBLE);
	put_line(out, "Daemon    ", "%s%s%s; process %s, since %s",
		 trouble ? "paused" : settings_get(status, CONTROL_STATE), trouble ? ": " : "",
		 trouble ?: "", settings_get(status, CONTROL_PID),
		 moment_text(settings_number(status, CONTROL_STARTED_NS)).text);
	put_line(out, "Covers    ", "%s", settings_get(status, CONTROL_SCOPE) ?: "the machine");
	put_line(out, "Measured  ", "%s of %s in %s",
		 phrase_counted(settings_number(status, CONTROL_SAMPLES), "sample").text,
		 settings_get(status, CONTROL_RATES),
		 phrase_duration(settings_number(status, CONTROL_RECORDED_NS)).text);
	put_line(out, "Missed    ", "%s, %s",
		 phrase_counted(settings_number(status, CONTROL_TRUNCATED), "truncated stack").text,
		 phrase_counted(settings_number(status, CONTROL_LOST), "lost record").text);
}

void daemon_show_status(struct output *out, bool as_json, const char *dir, const char *log,
			const struct settings_file *status)
{
	if (as_json)
		return status_json(&out->text, dir, log, status);
	if (status->count)
		put_running(out, status);
	else
		put_line(out, "Daemon    ", "not running");
	struct extent current = extent_of(dir, SESSION_CURRENT);
	uint64_t cap = settings_number(status, CONTROL_MAX_SIZE);
	put_line(out, "Current   ", "%s, %s%s%s", phrase_counted(current.slices, "slice").text,
		 phrase_size(current.size).text, cap ? " of at most " : "",
		 cap ? phrase_size(cap).text : "");
	put_line(out, "Sessions  ", "in %s", dir);
	put_line(out, "Log       ", "%s", log);
}

static void list_json(struct buffer *out, const char *dir, const struct session_names *names)
{
	buffer_puts(out, "{\"sessions\": [");
	vector_for_each(name, names) {
		struct fields fields = { out, FIELDS_JSON };
		buffer_puts(out, name == names->items ? "\n  {" : ",\n  {");
		fields_text(&fields, "name", *name);
		put_extent(&fields, extent_of(dir, *name));
		buffer_putc(out, '}');
	}
	buffer_puts(out, "\n]}\n");
}

struct error *daemon_show_list(struct output *out, bool as_json, const char *dir)
{
	static const char row[] = "%-19s  %-19s  %6s  %9s  %s\n";
	AUTO(session_names_free) struct session_names names = { 0 };
	TRY(session_list(dir, &names));
	if (as_json) {
		list_json(&out->text, dir, &names);
		return NULL;
	}
	if (!names.count)
		cli_say("there is no session in %s; `sonde daemon start` begins one", dir);
	else
		buffer_printf(&out->text, row, "From", "To", "Slices", "Size", "Session");
	vector_for_each(name, &names) {
		struct extent extent = extent_of(dir, *name);
		buffer_printf(
			&out->text, row, extent.start_ns ? moment_text(extent.start_ns).text : "-",
			extent.end_ns ? moment_text(extent.end_ns).text : "-",
			phrase_count(extent.slices).text, phrase_size(extent.size).text, *name);
	}
	return NULL;
}
