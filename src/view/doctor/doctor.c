#include "view/doctor/doctor.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "view/text/fields.h"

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

static void put_json_checks(struct buffer *out, const struct findings *findings)
{
	buffer_putc(out, '{');
	array_for_each(finding, findings->of) {
		struct fields fields = { out, FIELDS_JSON };
		buffer_printf(out, "%s\n    \"%s\": {", finding == findings->of ? "" : ",",
			      finding->key);
		fields_text(&fields, "status", states[finding->state].key);
		fields_text(&fields, "detail", finding->detail);
		fields_text(&fields, "cost", finding->cost);
		fields_text(&fields, "remedy", finding->remedy[0] ? finding->remedy : NULL);
		buffer_putc(out, '}');
	}
	buffer_puts(out, "\n  }");
}

static void put_json_engines(struct buffer *out, const struct findings *findings)
{
	buffer_putc(out, '{');
	array_for_each(row, findings->forecasts) {
		struct fields fields = { out, FIELDS_JSON };
		buffer_printf(out, "%s\n    \"%s\": {", row == findings->forecasts ? "" : ",",
			      row->command);
		for (size_t i = 0; i < TARGET_KINDS; i++)
			fields_text(&fields, targets[i].key, row->engines[i]);
		buffer_putc(out, '}');
	}
	buffer_puts(out, "\n  }");
}

void doctor_put_json(struct buffer *out, const struct findings *findings)
{
	struct utsname system = { 0 };
	uname(&system);
	struct fields fields = { out, FIELDS_JSON_LINES };
	buffer_putc(out, '{');
	fields_text(&fields, "kernel", system.release);
	fields_text(&fields, "machine", system.machine);
	fields_number(&fields, "cpus", get_nprocs());
	fields_flag(&fields, "virtual", findings->is_virtual);
	fields_number(&fields, "uid", geteuid());
	fields_key(&fields, "checks");
	put_json_checks(out, findings);
	fields_key(&fields, "engines");
	put_json_engines(out, findings);
	buffer_puts(out, "\n}\n");
}
