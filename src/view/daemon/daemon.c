#include "view/daemon/daemon.h"

#include "base/json.h"
#include "base/moment.h"

struct session_extent {
	size_t slices;
	uint64_t size, start_ns, end_ns;
};

static struct session_extent extent_of(const char *dir, const char *name)
{
	AUTO(slices_free) struct slices slices = { 0 };
	error_destroy(session_slices(dir, name, &slices));
	struct session_extent extent = { slices.count };
	vector_for_each(slice, &slices) {
		extent.size += slice->size;
		extent.start_ns = extent.start_ns ?: slice->start_ns;
		extent.end_ns = MAX(extent.end_ns, slice->end_ns);
	}
	return extent;
}

static void put_extent(struct json *json, struct session_extent extent)
{
	json_uint(json, "slices", extent.slices);
	json_uint(json, "bytes", extent.size);
	json_uint(json, "start_ns", extent.start_ns);
	json_uint(json, "end_ns", extent.end_ns);
}

void daemon_put_status_json(struct buffer *out, const char *dir, const char *log,
			    const struct settings_file *status)
{
	static const char *const numbers[][2] = {
		{ "pid", DAEMON_PID },
		{ "started_ns", DAEMON_STARTED_NS },
		{ "recorded_ns", DAEMON_RECORDED_NS },
		{ "samples", DAEMON_SAMPLES },
		{ "truncated", DAEMON_TRUNCATED },
		{ "lost", DAEMON_LOST },
		{ "max_size", DAEMON_MAX_SIZE },
	};
	struct json json = json_start(out, JSON_MULTILINE);
	json_text(&json, "state", settings_get(status, DAEMON_STATE) ?: "stopped");
	json_text(&json, "trouble", settings_get(status, DAEMON_STALL_CAUSE));
	json_text(&json, "session_dir", dir);
	json_text(&json, "log", log);
	json_text(&json, "cgroup", settings_get(status, DAEMON_SCOPE));
	json_text(&json, "rates", settings_get(status, DAEMON_RATES));
	array_for_each(number, numbers)
		json_uint(&json, (*number)[0], settings_number(status, (*number)[1]));
	put_extent(&json, extent_of(dir, SESSION_CURRENT));
	json_finish(&json);
}

static void put_running(struct buffer *out, const struct screen *screen,
			const struct settings_file *status)
{
	const char *stall_cause = settings_get(status, DAEMON_STALL_CAUSE);
	text_labelled(out, screen, "Daemon    ", "%s%s%s; process %s, since %s",
		      stall_cause ? "paused" : settings_get(status, DAEMON_STATE),
		      stall_cause ? ": " : "", stall_cause ?: "", settings_get(status, DAEMON_PID),
		      moment_text(settings_number(status, DAEMON_STARTED_NS)).text);
	text_labelled(out, screen, "Covers    ", "%s",
		      settings_get(status, DAEMON_SCOPE) ?: "the machine");
	text_labelled(out, screen, "Measured  ", "%s of %s in %s",
		      phrase_counted(settings_number(status, DAEMON_SAMPLES), "sample").text,
		      settings_get(status, DAEMON_RATES),
		      phrase_duration(settings_number(status, DAEMON_RECORDED_NS)).text);
	text_labelled(
		out, screen, "Missed    ", "%s, %s",
		phrase_counted(settings_number(status, DAEMON_TRUNCATED), "truncated stack").text,
		phrase_counted(settings_number(status, DAEMON_LOST), "lost record").text);
}

void daemon_put_status(struct buffer *out, const struct screen *screen, const char *dir,
		       const char *log, const struct settings_file *status)
{
	if (status->count)
		put_running(out, screen, status);
	else
		text_labelled(out, screen, "Daemon    ", "not running");
	struct session_extent current = extent_of(dir, SESSION_CURRENT);
	uint64_t limit = settings_number(status, DAEMON_MAX_SIZE);
	text_labelled(out, screen, "Current   ", "%s, %s%s%s",
		      phrase_counted(current.slices, "slice").text, phrase_size(current.size).text,
		      limit ? " of at most " : "", limit ? phrase_size(limit).text : "");
	text_labelled(out, screen, "Sessions  ", "in %s", dir);
	text_labelled(out, screen, "Log       ", "%s", log);
}

void daemon_put_list_json(struct buffer *out, const char *dir, const struct session_names *names)
{
	struct json json = json_start(out, JSON_SPACED);
	json_array(&json, "sessions");
	json_multiline(&json);
	vector_for_each(name, names) {
		json_object(&json, NULL);
		json_text(&json, "name", *name);
		put_extent(&json, extent_of(dir, *name));
		json_end(&json);
	}
	json_end(&json);
	json_finish(&json);
}

void daemon_put_list(struct buffer *out, const char *dir, const struct session_names *names)
{
	static const char row[] = "%-19s  %-19s  %6s  %9s  %s\n";
	buffer_printf(out, row, "From", "To", "Slices", "Size", "Session");
	vector_for_each(name, names) {
		struct session_extent extent = extent_of(dir, *name);
		buffer_printf(out, row, extent.start_ns ? moment_text(extent.start_ns).text : "-",
			      extent.end_ns ? moment_text(extent.end_ns).text : "-",
			      phrase_count(extent.slices).text, phrase_size(extent.size).text,
			      *name);
	}
}
