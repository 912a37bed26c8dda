// The parsers of text.
#include "base/clock.h"
#include "base/escape.h"
#include "base/function_name.h"
#include "base/moment.h"
#include "compat/events/event.h"
#include "compat/report/smart_names.h"
#include "compat/report/specification.h"
#include "fuzz.h"
#include "perfabi/branch_filter.h"
#include "session/settings.h"

// The PMUs are those that seeds.py makes, so that every machine runs the same.
void fuzz_event(struct reader input)
{
	static struct pmus pmus;
	if (!pmus.count)
		pmus = pmus_read("pmus");
	AUTO_FREE char *text = fuzz_text(input);
	uint64_t filter;
	fuzz_accepts(branch_filter_parse(text, &filter));
	AUTO(event_specs_free) struct event_specs specs = { 0 };
	fuzz_accepts(event_specs_add(&specs, &pmus, text));
	vector_for_each(spec, &specs) {
		assert(spec->codes.count);
		event_spec_attr(spec, spec->codes.items);
	}
}

// What is written out must read back the same.
void fuzz_op_event(struct reader input)
{
	AUTO_FREE char *text = fuzz_text(input);
	struct op_spec spec, again;
	fuzz_accepts(op_spec_parse(text, OP_WITHOUT_COUNT, &spec));
	if (!fuzz_accepts(op_spec_parse(text, OP_WITH_COUNT, &spec)))
		return;
	AUTO_FREE char *written = op_spec_format(&spec);
	if (!fuzz_accepts(op_spec_parse(written, OP_WITH_COUNT, &again)))
		abort();
	assert(again.event == spec.event && again.count == spec.count && again.mask == spec.mask &&
	       again.kernel == spec.kernel && again.user == spec.user);
}

// A word on each line.
void fuzz_specification(struct reader input)
{
	AUTO_FREE char *text = fuzz_text(input);
	struct words words = { 0 };
	for (char *rest = text; rest;)
		vector_push(&words, strsep(&rest, "\n"));
	AUTO(specifications_free) struct specifications parsed = { 0 };
	if (fuzz_accepts(specifications_parse(&words, &parsed))) {
		array_for_each(term, parsed.items[parsed.count - 1].terms) {
			term_allows(term, 1);
			term_matches(term, "/usr/lib/libc.so.6");
		}
	}
	vector_free(&words);
}

void fuzz_names(struct reader input)
{
	AUTO_FREE char *name = fuzz_text(input);
	AUTO_BUFFER struct buffer out = { 0 };
	smart_shorten(&out, name);
	assert(out.size <= strlen(name));
	name_collapse(&out, name, "<(", NULL);
	name_collapse(&out, name, "<", "...");
	escape_shell(&out, name);
	out.size = 0;
	escape_text(&out, name);
	assert(!strpbrk(buffer_text(&out), "\033\n\r"));
}

// What is written out must read back the same.
void fuzz_settings(struct reader input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO(settings_free) struct settings_file settings = { 0 }, again = { 0 };
	if (!fuzz_accepts(settings_parse(&settings, text, "input")))
		return;
	AUTO_BUFFER struct buffer written = { 0 };
	settings_put(&written, &settings);
	if (!fuzz_accepts(settings_parse(&again, (char *)buffer_text(&written), "output")))
		abort();
	vector_for_each(setting, &settings) {
		settings_number(&settings, setting->name);
		assert(string_equal(settings_get(&again, setting->name) ?: "\n", setting->value));
	}
}

void fuzz_moment(struct reader input)
{
	AUTO_FREE char *text = fuzz_text(input);
	uint64_t moment_ns, again_ns;
	if (!moment_parse(text, 1700000000 * NS_PER_S, &moment_ns))
		return;
	if (moment_parse(moment_text(moment_ns).text, 0, &again_ns))
		assert(again_ns / NS_PER_S == moment_ns / NS_PER_S);
}
