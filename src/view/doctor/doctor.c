#include "view/doctor/doctor.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/json.h"

#define LABEL_WIDTH 15
#define STATE_WIDTH 5
#define ENGINE_WIDTH 18

static const struct {
	const char *key, *word, *style;
} states[] = {
	[FINDING_WORKS] = { "ok", "ok" },
	[FINDING_LIMITED] = { "limited", "low", STYLE_WARM },
	[FINDING_FAILS] = { "no", "no", STYLE_HOT },
	[FINDING_UNTRIED] = { "untried", "-", STYLE_FAINT },
};

static const struct {
	const char *key, *label;
} targets[TARGET_KINDS] = {
	[TARGET_COMMAND] = { "command", "COMMAND" },
	[TARGET_ATTACHED] = { "attach", "-p PID" },
	[TARGET_MACHINE] = { "machine", "-a, --cgroup" },
};

static void put_finding(struct buffer *out, const struct screen *screen,
			const struct finding *finding)
{
	AUTO_FREE char *label = xasprintf("%-*s%-*s", LABEL_WIDTH, finding->label, STATE_WIDTH,
					  states[finding->state].word);
	text_paragraph(out, screen, label, states[finding->state].style, finding->detail);
	if (finding->state == FINDING_WORKS || finding->state == FINDING_UNTRIED)
		return;
	AUTO_FREE char *cost = xasprintf("%*s", LABEL_WIDTH + STATE_WIDTH, "cost ");
	AUTO_FREE char *fix = xasprintf("%*s", LABEL_WIDTH + STATE_WIDTH, "fix  ");
	text_paragraph(out, screen, cost, STYLE_FAINT, finding->cost);
	if (finding->remedy[0])
		text_paragraph(out, screen, fix, STYLE_BOLD, finding->remedy);
}

static void put_cell(struct buffer *out, size_t column, const char *text)
{
	if (column == TARGET_KINDS - 1)
		buffer_printf(out, "%s\n", text);
	else
		buffer_printf(out, "%-*s", ENGINE_WIDTH, text);
}

void doctor_put_text(struct buffer *out, const struct screen *screen,
		     const struct findings *findings)
{
	struct utsname system = { 0 };
	uname(&system);
	AUTO_FREE char *user = geteuid() ? xasprintf("user %u", geteuid()) : xstrdup("root");
	AUTO_FREE char *title = xasprintf("Linux %s on %s, %s, %sas %s", system.release,
					  system.machine, phrase_counted(get_nprocs(), "CPU").text,
					  findings->is_virtual ? "in a VM, " : "", user);
	text_paragraph(out, screen, "", NULL, title);
	buffer_putc(out, '\n');
	array_for_each(finding, findings->of)
		put_finding(out, screen, finding);

	buffer_putc(out, '\n');
	text_style(out, screen, STYLE_BOLD);
	buffer_printf(out, "%-*s", LABEL_WIDTH, "Engine for");
	for (size_t i = 0; i < TARGET_KINDS; i++)
		put_cell(out, i, targets[i].label);
	text_style(out, screen, NULL);
	array_for_each(row, findings->forecasts) {
		buffer_printf(out, "%-*s", LABEL_WIDTH, row->command);
		for (size_t i = 0; i < TARGET_KINDS; i++)
			put_cell(out, i, row->engines[i] ?: "none");
	}
}

static void put_json_checks(struct json *json, const struct findings *findings)
{
	json_object(json, "checks");
	json_multiline(json);
	array_for_each(finding, findings->of) {
		json_object(json, finding->key);
		json_text(json, "status", states[finding->state].key);
		json_text(json, "detail", finding->detail);
		json_text(json, "cost", finding->cost);
		json_text(json, "remedy", finding->remedy[0] ? finding->remedy : NULL);
		json_end(json);
	}
	json_end(json);
}

static void put_json_engines(struct json *json, const struct findings *findings)
{
	json_object(json, "engines");
	json_multiline(json);
	array_for_each(row, findings->forecasts) {
		json_object(json, row->command);
		for (size_t i = 0; i < TARGET_KINDS; i++)
			json_text(json, targets[i].key, row->engines[i]);
		json_end(json);
	}
	json_end(json);
}

void doctor_put_json(struct buffer *out, const struct findings *findings)
{
	struct utsname system = { 0 };
	uname(&system);
	struct json json = json_start(out, JSON_MULTILINE);
	json_text(&json, "kernel", system.release);
	json_text(&json, "machine", system.machine);
	json_uint(&json, "cpus", get_nprocs());
	json_bool(&json, "virtual", findings->is_virtual);
	json_uint(&json, "uid", geteuid());
	put_json_checks(&json, findings);
	put_json_engines(&json, findings);
	json_finish(&json);
}
