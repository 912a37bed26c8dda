#include "compat/control/panel.h"

#include <inttypes.h>

#include "base/escape.h"
#include "compat/control/profiler.h"
#include "view/top/terminal.h"

#define SEPARATION(label, word)                                             \
	{                                                                   \
		label, "Keep these apart in reports", word, .has_box = true \
	}
#define LABEL_WIDTH 26
#define VALUE_WIDTH 15
#define HEAD_LINES 3
#define FOOT_LINES 4

enum {
	DEPTH,
	CGROUP,
	KERNEL,
	FIRST_SEPARATION,
	FIRST_EVENT = FIRST_SEPARATION + 4
};

static const struct panel_row fixed_rows[FIRST_EVENT] = {
	[DEPTH] = { "Call-graph depth", "How many callers `opreport -c` counts; 0 for all",
		    "--callgraph", .has_value = true },
	[CGROUP] = { "Cgroup", "A cgroup's directory; none for the whole machine", "--cgroup",
		     .has_value = true },
	[KERNEL] = { "Kernel functions", "Name them, rather than pool them as no-vmlinux",
		     "--no-vmlinux", .has_box = true },
	SEPARATION("Separate libraries", "lib"),
	SEPARATION("Separate the kernel", "kernel"),
	SEPARATION("Separate threads", "thread"),
	SEPARATION("Separate CPUs", "cpu"),
};

static bool is_timer(const struct panel_row *row)
{
	return op_event_find(row->label)->kind == OP_EVENT_TIMER;
}

static void add_event(struct panel *panel, const struct op_event *event,
		      const struct op_setup *setup)
{
	struct panel_row row = { event->name, event->description, NULL, true, true };
	size_t length = strlen(event->name);
	for (size_t i = 0; i < MAX(setup->event_count, 1); i++) {
		const char *spec = setup->event_count ? setup->events[i] : OP_DEFAULT_EVENT;
		if (row.is_on || strncasecmp(spec, event->name, length) != 0 ||
		    !strchr(":", spec[length]))
			continue;
		row.is_on = true;
		row.value = spec[length] ? xstrdup(spec + length + 1) : NULL;
	}
	if (!row.value)
		row.value = xasprintf("%u", event->kind == OP_EVENT_TIMER ?
						    OP_TIMER_HZ :
						    MIN(event->min_count * 100, 100000));
	AUTO(error_cleanup) struct error *refusal = op_event_probe(event, true);
	row.refusal = refusal ? xstrdup(refusal->cause) : NULL;
	vector_push(&panel->rows, row);
}

void panel_init(struct panel *panel, const struct settings_file *settings)
{
	struct op_setup setup = op_settings_setup(settings);
	const char *cgroup = settings_get(settings, OP_CGROUP);
	*panel = (struct panel){ .cursor = FIRST_EVENT };
	array_for_each(row, fixed_rows)
		vector_push(&panel->rows, *row);
	struct panel_row *rows = panel->rows.items;
	rows[DEPTH].value = xasprintf("%u", setup.callgraph);
	rows[CGROUP].value = xstrdup(cgroup && *cgroup ? cgroup : "none");
	rows[KERNEL].is_on = !setup.vmlinux || !string_equal(setup.vmlinux, "none");
	panel->vmlinux =
		xasprintf("--vmlinux=%s",
			  rows[KERNEL].is_on && setup.vmlinux ? setup.vmlinux : "/proc/kallsyms");
	for (size_t i = FIRST_SEPARATION; i < FIRST_EVENT; i++)
		rows[i].is_on = setup.separate >> (i - FIRST_SEPARATION) & 1;
	// The timer always works, so it comes first.
	add_event(panel, op_event_find(OP_TIMER), &setup);
	for (const struct op_event *event = op_events; event->name; event++) {
		if (!string_equal(event->name, OP_TIMER))
			add_event(panel, event, &setup);
	}
}

void panel_deinit(struct panel *panel)
{
	vector_for_each(row, &panel->rows) {
		free(row->value);
		free(row->refusal);
	}
	vector_free(&panel->rows);
	free(panel->vmlinux);
	buffer_free(&panel->typed);
	buffer_free(&panel->message);
	settings_free(&panel->status);
}

static PRINTF(2) void add_word(struct string_set *words, const char *format, ...)
{
	AUTO_FREE char *word = FORMATTED(format);
	string_set_add(words, word);
}

void panel_put_options(const struct panel *panel, struct string_set *words)
{
	const struct panel_row *rows = panel->rows.items;
	AUTO_BUFFER struct buffer separate = { 0 };
	size_t events = 0;
	for (size_t i = 0; i < panel->rows.count; i++) {
		if (i < KERNEL)
			add_word(words, "%s=%s", rows[i].option, rows[i].value);
		else if (i == KERNEL)
			add_word(words, "%s", rows[i].is_on ? panel->vmlinux : rows[i].option);
		else if (rows[i].is_on && i < FIRST_EVENT)
			buffer_printf(&separate, ",%s", rows[i].option);
		else if (rows[i].is_on)
			add_word(words, "--event=%s:%s", rows[i].label, rows[i].value);
		events += i >= FIRST_EVENT && rows[i].is_on;
	}
	add_word(words, "--separate=none%s", buffer_text(&separate));
	if (!events)
		add_word(words, "--event=default");
}

static bool follows_time(const struct panel_row *row)
{
	return is_timer(row) ||
	       (row->refusal && op_event_find(row->label)->kind == OP_EVENT_CYCLES);
}

static bool turn_on_event(struct panel *panel, struct panel_row *row)
{
	if (row->refusal && !follows_time(row)) {
		buffer_puts(&panel->message, row->refusal);
		return false;
	}
	// There is only one timer, whoever asks for it.
	for (size_t i = FIRST_EVENT; follows_time(row) && i < panel->rows.count; i++)
		panel->rows.items[i].is_on &= !follows_time(&panel->rows.items[i]);
	return row->is_on = panel->is_changed = true;
}

void panel_toggle(struct panel *panel)
{
	struct panel_row *row = &panel->rows.items[panel->cursor];
	if (!row->option && !row->is_on) {
		turn_on_event(panel, row);
	} else if (row->has_box) {
		row->is_on = !row->is_on;
		panel->is_changed = true;
	}
}

static struct error *check_value(const struct panel *panel, const char *value)
{
	const struct panel_row *row = &panel->rows.items[panel->cursor];
	if (panel->cursor == DEPTH && value[strspn(value, "0123456789")])
		return error_create(EINVAL, NULL, "The depth is a whole number, not %s", value);
	if (row->option)
		return NULL;
	AUTO_FREE char *text = xasprintf("%s:%s", row->label, value);
	return op_spec_parse(text, OP_WITH_COUNT, &(struct op_spec){ 0 });
}

void panel_set_value(struct panel *panel, const char *value)
{
	struct panel_row *row = &panel->rows.items[panel->cursor];
	AUTO(error_cleanup) struct error *err = check_value(panel, value);
	if (err)
		return buffer_puts(&panel->message, err->cause);
	if (!row->option && !turn_on_event(panel, row))
		return;
	free(row->value);
	row->value = xstrdup(value);
	panel->is_changed = true;
}

static void put_line(struct buffer *out, const struct screen *screen, const char *style,
		     const char *text)
{
	AUTO_BUFFER struct buffer escaped = { 0 };
	escape_text(&escaped, text);
	// A bar is marked even without colour.
	buffer_printf(out, "\033[%sm", style ?: "0");
	text_fit_start(out, screen, buffer_text(&escaped), screen->width);
	buffer_puts(out, "\033[0m\n");
}

static void put_state(const struct panel *panel, struct buffer *line)
{
	const struct settings_file *status = &panel->status;
	if (!status->count)
		return buffer_puts(line, "Profiler is not running.");
	if (settings_get(status, DAEMON_STALL_CAUSE))
		return buffer_printf(line, "Profiler waits: %s",
				     settings_get(status, DAEMON_STALL_CAUSE));
	bool samples = profiler_is(status, DAEMON_RECORDING);
	buffer_printf(line, "Profiler %s: %s, %s", samples ? "running" : "stopped",
		      phrase_duration(settings_number(status, DAEMON_RECORDED_NS)).text,
		      phrase_counted(settings_number(status, DAEMON_SAMPLES), "sample").text);
	if (samples)
		buffer_printf(line, ", %.0f a second", panel->samples_per_s);
	buffer_printf(line, ", %" PRIu64 " lost; %s", settings_number(status, DAEMON_LOST),
		      settings_get(status, DAEMON_RATES));
}

static void put_row(const struct panel_row *row, struct buffer *line)
{
	const char *box = !row->has_box ? "   " : row->is_on ? "[x]" : "[ ]";
	AUTO_FREE char *value =
		xasprintf("%s%s", row->value ?: "", !row->option && is_timer(row) ? " Hz" : "");
	const char *help = !row->refusal     ? row->help :
			   follows_time(row) ? "The timer stands in for it here" :
					       "Not available here";
	buffer_printf(line, " %s %-*s %-*s %s", box, LABEL_WIDTH, row->label, VALUE_WIDTH, value,
		      help);
}

static void put_foot(struct panel *panel, struct buffer *out, const struct screen *screen)
{
	const struct panel_row *row = &panel->rows.items[panel->cursor];
	AUTO_BUFFER struct buffer line = { 0 };
	if (panel->prompt)
		buffer_printf(&line, "%s: %s_", panel->prompt, buffer_text(&panel->typed));
	else
		buffer_puts(&line, panel->message.size ? buffer_text(&panel->message) :
				   row->refusal	       ?:
							 row->help);
	put_line(out, screen, NULL, "");
	put_line(out, screen, STYLE_BOLD, buffer_text(&line));
	put_line(out, screen, NULL, "Space choose  Enter edit  q keep the settings and quit");
	put_line(out, screen, STYLE_BAR,
		 "s start  f flush  t stop  h shut down  r reset  w save the session");
}

void panel_draw(struct panel *panel, struct buffer *out, const struct screen *screen, size_t height)
{
	size_t room = MAX(height, HEAD_LINES + FOOT_LINES + 1) - HEAD_LINES - FOOT_LINES;
	panel->top = MIN(panel->top, panel->cursor);
	panel->top = MAX(panel->top + room, panel->cursor + 1) - room;

	AUTO_BUFFER struct buffer line = { 0 };
	put_line(out, screen, STYLE_BAR,
		 panel->is_changed ? " oprof_start (changed: s applies it)" : " oprof_start");
	put_state(panel, &line);
	put_line(out, screen, STYLE_BOLD, buffer_text(&line));
	put_line(out, screen, NULL, "");
	for (size_t i = panel->top; i < panel->top + room; i++) {
		const struct panel_row *row = i < panel->rows.count ? &panel->rows.items[i] : NULL;
		line.size = 0;
		if (row)
			put_row(row, &line);
		bool is_useless = row && row->refusal && !follows_time(row);
		put_line(out, screen,
			 i == panel->cursor ? STYLE_BAR :
			 is_useless	    ? STYLE_FAINT :
					      NULL,
			 buffer_text(&line));
	}
	put_foot(panel, out, screen);
}
