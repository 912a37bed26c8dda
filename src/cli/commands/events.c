// sonde events: lists events, and tries each.
#include <fnmatch.h>

#include "base/escape.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "engine/perf/probe.h"
#include "view/text/fields.h"

#define NAME_WIDTH 26

struct listing {
	const char *pattern;
	bool json, only_working;
	struct pmus pmus;
	struct error *denial;
	struct screen screen;
	struct output out;
	size_t matches, shown;
};

// What a trial showed.
struct verdict {
	bool counts, samples;
	bool fired; // it happened during the trial
	struct error *refusal; // why it does not do both
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct listing *listing = state->input;
	if (key == 'f')
		listing->json = options_is_json(arg);
	else if (key == 'w')
		listing->only_working = true;
	else if (key == ARGP_KEY_ARG && listing->pattern)
		options_fail("events takes one pattern; quote it if it has a *");
	else if (key == ARGP_KEY_ARG)
		listing->pattern = arg;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			OPTIONS_TEXT_OR_JSON('f'),
			{ "working", 'w', NULL, 0, "Only the events that work here" },
			{ 0 },
		},
	.parser = parse_option,
	.args_doc = "[PATTERN]",
	.doc = "List the events for -e, and try whether each works here.\n"
	       "PATTERN is part of a name, a glob, or a kind: hardware, software, cache, pmu, vendor."
	       "\vExamples:\n"
	       "  sonde events --working\n"
	       "  sonde events branch",
};

static struct verdict try_event(const struct listing *listing, const char *name)
{
	if (listing->denial)
		return (struct verdict){ .refusal = error_create(listing->denial->code, NULL, "%s",
								 listing->denial->cause) };
	AUTO(event_spec_deinit) struct event_spec spec = { 0 };
	uint64_t count = 0;
	struct verdict verdict = { .refusal = event_spec_parse(&listing->pmus, name, &spec) };
	verdict.refusal = verdict.refusal ?: probe_event(&spec, false, &count);
	verdict.counts = !verdict.refusal;
	verdict.fired = count;
	verdict.refusal = verdict.refusal ?: probe_event(&spec, true, NULL);
	verdict.samples = !verdict.refusal;
	return verdict;
}

static void put_json(struct buffer *out, const char *name, const char *kind,
		     const char *description, struct verdict verdict)
{
	struct fields fields = { out, FIELDS_JSON };
	fields_text(&fields, "name", name);
	fields_text(&fields, "kind", kind);
	fields_flag(&fields, "counts", verdict.counts);
	fields_flag(&fields, "samples", verdict.samples);
	fields_flag(&fields, "fired", verdict.fired);
	fields_text(&fields, "reason", verdict.refusal ? verdict.refusal->cause : NULL);
	fields_text(&fields, "description", description);
}

static void put_line(struct listing *listing, const char *works, const char *name, const char *kind,
		     const char *remark, const char *style)
{
	struct buffer *out = &listing->out.text;
	const struct screen *screen = &listing->screen;
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_FREE char *line =
		xasprintf("%-6s %-8s %-*s %s", works, kind, NAME_WIDTH, name, remark ?: "");
	escape_text(&text, line);
	while (text.data[text.size - 1] == ' ')
		text.size--;
	text_style(out, screen, style);
	// Only the remark gives way.
	text_fit_start(out, screen, buffer_text(&text),
		       MAX(screen->width, strlen(line) - strlen(remark ?: "")));
	text_style(out, screen, NULL);
	buffer_putc(out, '\n');
}

static bool matches(const char *pattern, const char *name, const char *kind)
{
	return !pattern || string_equal(pattern, kind) || strcasestr(name, pattern) ||
	       fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static void list_event(void *context, const char *name, const char *kind, const char *description)
{
	struct listing *listing = context;
	if (!matches(listing->pattern, name, kind) || !output_drain(&listing->out))
		return;
	listing->matches++;
	struct verdict verdict = try_event(listing, name);
	AUTO(error_cleanup) struct error *refusal = verdict.refusal;
	if (listing->only_working && !verdict.counts)
		return;
	struct buffer *out = &listing->out.text;
	if (listing->json) {
		buffer_puts(out, listing->shown++ ? ",\n  {" : "{\"events\": [\n  {");
		put_json(out, name, kind, description, verdict);
		buffer_putc(out, '}');
		return;
	}
	if (!listing->shown++)
		put_line(listing, "Works", "Event", "Kind", "What it is, or why not", STYLE_BOLD);
	// A software event is sure to count what it says, however seldom that happens.
	bool is_proven = verdict.fired || string_equal(kind, "software");
	const char *works = !verdict.counts  ? "no" :
			    !verdict.samples ? "count" :
			    is_proven	     ? "yes" :
					       "opens";
	put_line(listing, works, name, kind, refusal ? refusal->cause : description,
		 verdict.counts ? NULL : STYLE_FAINT);
}

static struct error *list(struct listing *listing)
{
	event_spec_each(&listing->pmus, list_event, listing);
	if (listing->json && listing->matches)
		buffer_puts(&listing->out.text, listing->shown ? "\n]}\n" : "{\"events\": []}\n");
	TRY(output_flush(&listing->out));
	if (!listing->matches)
		return error_create(ENOENT, "`sonde events` lists them all",
				    "no event matches '%s'", listing->pattern);
	if (listing->denial)
		cli_warn(listing->denial);
	return NULL;
}

int command_events(int argc, char **argv)
{
	struct listing listing = { 0 };
	options_parse(&argp, argc, argv, &listing);
	listing.pmus = pmus_read(PMU_FOLDER);
	listing.denial = probe_access();
	listing.out = reading_stdout();
	listing.screen = reading_screen(listing.out.fd, NULL);
	if (!isatty(listing.out.fd))
		listing.screen.width = SIZE_MAX;
	int status = cli_finish(list(&listing));
	error_destroy(listing.denial);
	pmus_free(&listing.pmus);
	return status;
}
