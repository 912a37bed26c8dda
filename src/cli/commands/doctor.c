// sonde doctor: what works here, why the rest does not, and what to do about it.
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "arch/arch.h"
#include "cli/doctor_checks.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "view/text/fields.h"

#define LABEL_WIDTH 15
#define VERDICT_WIDTH 5
#define ENGINE_WIDTH 18
#define HAS(id) (1U << CHECK_##id)

static const struct {
	const char *key, *word, *style;
} verdicts[] = {
	[VERDICT_WORKS] = { "ok", "ok" },
	[VERDICT_LIMITED] = { "limited", "low", STYLE_WARM },
	[VERDICT_FAILS] = { "no", "no", STYLE_HOT },
	[VERDICT_UNTRIED] = { "untried", "-", STYLE_FAINT },
};

static const struct scope_column {
	const char *key, *label;
	unsigned int needs_for_perf, needs_for_ptrace;
} scopes[] = {
	{ "command", "COMMAND", HAS(TIMER), HAS(LAUNCH) },
	{ "attach", "-p PID", HAS(TIMER), HAS(ATTACH) },
	{ "machine", "-a, --cgroup", HAS(WHOLE_CPUS), ~0U },
};

static bool has(const struct findings *findings, unsigned int needs)
{
	for (size_t id = 0; id < CHECK_COUNT; id++) {
		if (findings->of[id].verdict < VERDICT_FAILS)
			needs &= ~(1U << id);
	}
	return !needs;
}

// Each gives the engine that its command would choose, or NULL.

static const char *record_engine(const struct findings *findings, const struct scope_column *scope)
{
	if (has(findings, scope->needs_for_perf | HAS(LOCKED_MEMORY)))
		return "perf";
	return has(findings, scope->needs_for_ptrace | HAS(PTRACE_TIMER)) ? "ptrace" : NULL;
}

static const char *stat_engine(const struct findings *findings, const struct scope_column *scope)
{
	if (has(findings, scope->needs_for_perf))
		return "perf";
	return scope == scopes ? "rusage" : NULL;
}

static const char *trace_engine(const struct findings *findings, const struct scope_column *scope)
{
	if (has(findings, HAS(BPF)))
		return "bpf";
	return has(findings, scope->needs_for_ptrace | HAS(PTRACE_TRACE)) ? "ptrace" : NULL;
}

static const char *calls_engine(const struct findings *findings, const struct scope_column *scope)
{
	if (!has(findings, scope->needs_for_ptrace | HAS(EXACT)))
		return NULL;
	return arch_native()->translator ? "exact" : "step";
}

static const struct user {
	const char *command;
	const char *(*engine)(const struct findings *findings, const struct scope_column *scope);
} users[] = {
	{ "calls", calls_engine },
	{ "record", record_engine },
	{ "stat", stat_engine },
	{ "trace", trace_engine },
};

static void put_finding(struct buffer *out, const struct screen *screen,
			const struct finding *finding)
{
	AUTO_FREE char *label = xasprintf("%-*s%-*s", LABEL_WIDTH, finding->label, VERDICT_WIDTH,
					  verdicts[finding->verdict].word);
	text_paragraph(out, screen, label, verdicts[finding->verdict].style, finding->detail);
	if (finding->verdict == VERDICT_WORKS || finding->verdict == VERDICT_UNTRIED)
		return;
	AUTO_FREE char *cost = xasprintf("%*s", LABEL_WIDTH + VERDICT_WIDTH, "cost ");
	AUTO_FREE char *fix = xasprintf("%*s", LABEL_WIDTH + VERDICT_WIDTH, "fix  ");
	text_paragraph(out, screen, cost, STYLE_FAINT, finding->cost);
	if (finding->remedy[0])
		text_paragraph(out, screen, fix, STYLE_BOLD, finding->remedy);
}

static void put_cell(struct buffer *out, const struct scope_column *scope, const char *text)
{
	if (scope == &scopes[ARRAY_LEN(scopes) - 1])
		buffer_printf(out, "%s\n", text);
	else
		buffer_printf(out, "%-*s", ENGINE_WIDTH, text);
}

static void put_text(struct buffer *out, const struct screen *screen,
		     const struct findings *findings, const struct utsname *system)
{
	AUTO_FREE char *user = geteuid() ? xasprintf("user %u", geteuid()) : xstrdup("root");
	AUTO_FREE char *title = xasprintf("Linux %s on %s, %s, %sas %s", system->release,
					  system->machine, phrase_counted(get_nprocs(), "CPU").text,
					  findings->is_virtual ? "in a VM, " : "", user);
	text_paragraph(out, screen, "", NULL, title);
	buffer_putc(out, '\n');
	array_for_each(finding, findings->of)
		put_finding(out, screen, finding);

	buffer_putc(out, '\n');
	text_style(out, screen, STYLE_BOLD);
	buffer_printf(out, "%-*s", LABEL_WIDTH, "Engine for");
	array_for_each(scope, scopes)
		put_cell(out, scope, scope->label);
	text_style(out, screen, NULL);
	array_for_each(row, users) {
		buffer_printf(out, "%-*s", LABEL_WIDTH, row->command);
		array_for_each(scope, scopes)
			put_cell(out, scope, row->engine(findings, scope) ?: "none");
	}
}

static void put_json_checks(struct buffer *out, const struct findings *findings)
{
	buffer_putc(out, '{');
	array_for_each(finding, findings->of) {
		struct fields fields = { out, FIELDS_JSON };
		buffer_printf(out, "%s\n    \"%s\": {", finding == findings->of ? "" : ",",
			      finding->key);
		fields_text(&fields, "status", verdicts[finding->verdict].key);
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
	array_for_each(row, users) {
		struct fields fields = { out, FIELDS_JSON };
		buffer_printf(out, "%s\n    \"%s\": {", row == users ? "" : ",", row->command);
		array_for_each(scope, scopes)
			fields_text(&fields, scope->key, row->engine(findings, scope));
		buffer_putc(out, '}');
	}
	buffer_puts(out, "\n  }");
}

static void put_json(struct buffer *out, const struct findings *findings,
		     const struct utsname *system)
{
	struct fields fields = { out, FIELDS_JSON_LINES };
	buffer_putc(out, '{');
	fields_text(&fields, "kernel", system->release);
	fields_text(&fields, "machine", system->machine);
	fields_number(&fields, "cpus", get_nprocs());
	fields_flag(&fields, "virtual", findings->is_virtual);
	fields_number(&fields, "uid", geteuid());
	fields_key(&fields, "checks");
	put_json_checks(out, findings);
	fields_key(&fields, "engines");
	put_json_engines(out, findings);
	buffer_puts(out, "\n}\n");
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	if (key == ARGP_KEY_ARG)
		options_fail("doctor takes no arguments, but got %s", arg);
	if (key != 'f')
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = options_is_json(arg);
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			OPTIONS_TEXT_OR_JSON('f'),
			{ 0 },
		},
	.parser = parse,
	.doc = "Try each facility that sonde can use. Say why any fails, what that costs, and how "
	       "to fix it.\v"
	       "It changes no setting, and measures only itself. The exit status is 0 whatever it "
	       "finds.\n\n"
	       "Example:\n"
	       "  sonde doctor --format json | jq -e .engines.record.command",
};

static struct error *doctor(bool json)
{
	struct findings findings;
	TRY(doctor_examine(&findings));
	struct utsname system = { 0 };
	uname(&system);
	struct output out = reading_stdout();
	struct screen screen = reading_screen(out.fd, NULL);
	if (json)
		put_json(&out.text, &findings, &system);
	else
		put_text(&out.text, &screen, &findings, &system);
	return output_flush(&out);
}

int command_doctor(int argc, char **argv)
{
	bool json = false;
	options_parse(&argp, argc, argv, &json);
	return cli_finish(doctor(json));
}
