#include "compat/report/selection.h"

#include "cli/options/reading.h"
#include "compat/report/smart_names.h"
#include "compat/tool.h"
#include "image/demangle.h"
#include "profile/sum/resample.h"
#include "view/facts/facts.h"

#define NO_SAMPLES "No sample found: Please specify a session containing "
#define TOO_STRICT "no sample files found: profile specification too strict ?"

struct error *selection_no_samples(void)
{
	return error_create(ENOENT, NULL, NO_SAMPLES);
}

int selection_finish(struct error *err)
{
	bool has_second_line = err && string_equal(err->cause, NO_SAMPLES);
	if (err && string_equal(err->cause, TOO_STRICT))
		cli_set_prefix("error: ");
	int status = cli_finish(err);
	if (has_second_line)
		tool_say("sample data.");
	return status;
}

static char *leave_mangled(const char *name UNUSED)
{
	return NULL;
}

static struct error *load_event(const struct selection *selection, struct selected_event *event)
{
	static profile_demangler *const demanglers[] = {
		[DEMANGLE_NORMAL] = demangle,
		[DEMANGLE_NONE] = leave_mangled,
		[DEMANGLE_SMART] = smart_demangle,
	};
	AUTO(reading_request_deinit)
	struct profile_request request = {
		.event = event->recorded_name,
		.keep_cpus = selection->specification->terms[TAG_CPU].count,
		.demangle = demanglers[selection->options->demangling],
	};
	vector_for_each(index, &event->slices) {
		const struct selected_slice *slice = &selection->slices.items[*index];
		vector_push(&request.paths, slice->path);
		request.keep_cpus |= slice->setup.separate & OP_SEPARATE_CPU;
	}
	return profile_load(&request, &event->profile);
}

// Events share slices, and so have much of their trouble in common.
PRINTF(2) static void warn_once(struct string_set *said, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	if (!string_set_find(said, text))
		tool_say("warning: %s", string_set_intern(said, text));
}

static void warn_of_missed(struct string_set *said, const struct selected_event *event)
{
	const struct profile_facts *facts = &event->profile->facts;
	vector_for_each(damage, &facts->damage)
		warn_once(said, "%s; using the part before that", (*damage)->cause);
	AUTO_BUFFER struct buffer missed = { 0 };
	if (facts_put_missed(&missed, facts))
		warn_once(said, "missed while recording %s: %s", event->label.name,
			  buffer_text(&missed));
	AUTO_BUFFER struct buffer ending = { 0 };
	if (facts_put_ending(&ending, facts))
		warn_once(said, "%s", buffer_text(&ending));
	if (facts->all.waiting_samples)
		warn_once(said, "left out %s of threads that were waiting",
			  phrase_counted(facts->all.waiting_samples, "sample").text);
	vector_for_each(note, &facts->notes)
		warn_once(said, "%s", *note);
}

// OProfile's layouts have only counts. An entry whose count becomes 0 stays, beside its filing.
static void count_by_weight(struct string_set *said, struct selected_event *event)
{
	struct profile *profile = event->profile;
	AUTO(resampled_free) struct resampled resampled = resample(profile, false);
	if (!resampled.scale)
		return;
	memcpy(profile->entries.items, resampled.profile.entries.items,
	       profile->entries.count * sizeof(*profile->entries.items));
	warn_once(said, "%s was sampled at different rates, so its counts go by weight",
		  event->label.name);
}

static void event_deinit(struct selected_event *event)
{
	vector_free(&event->slices);
	vector_free(&event->filings);
	profile_destroy(event->profile);
}

static void choose_binary_dirs(struct selection *selection)
{
	vector_for_each(archive, &selection->specification->terms[TAG_ARCHIVE])
		vector_push(&selection->search.search_dirs, archive->text);
	vector_for_each(dir, &selection->options->binary_dirs)
		vector_push(&selection->search.search_dirs, dir->text);
	vector_for_each(folder, &selection->search.search_dirs)
		vector_push(&selection->search.roots, *folder);
}

struct error *selection_load(struct selection *selection, const struct selection_options *options,
			     size_t which)
{
	selection->options = options;
	selection->specification = &options->specifications.items[which];
	choose_binary_dirs(selection);
	TRY(selection_survey(selection));
	vector_for_each(event, &selection->events)
		TRY(load_event(selection, event));

	AUTO(string_set_free) struct string_set said = { 0 };
	size_t kept = 0, left = 0;
	vector_for_each(event, &selection->events) {
		warn_of_missed(&said, event);
		bool is_matched = selection_sift(selection, event);
		count_by_weight(&said, event);
		left += event->profile->entries.count;
		if (is_matched)
			selection->events.items[kept++] = *event;
		else
			event_deinit(event);
	}
	selection->events.count = kept;
	if (kept && !left)
		tool_say("warning: the symbols that were chosen have no samples");
	return kept ? NULL : error_create(ENOENT, NULL, TOO_STRICT);
}

void selection_deinit(struct selection *selection)
{
	vector_for_each(event, &selection->events)
		event_deinit(event);
	vector_free(&selection->events);
	vector_free(&selection->slices);
	vector_free(&selection->search.search_dirs);
	vector_free(&selection->search.base_dirs);
	vector_free(&selection->search.roots);
	string_set_free(&selection->strings);
	free(selection->dir);
}

const char *selection_symbol_name(const struct profile *profile, uint32_t function)
{
	const struct profile_function *f = &profile->functions.items[function];
	return f->mangled ? f->name : profile->images.items[f->image].path;
}

static bool is_listed(const struct term *names, const struct profile *profile, uint32_t function)
{
	const char *mangled = profile->functions.items[function].mangled;
	vector_for_each(name, names) {
		if (string_equal(name->text, selection_symbol_name(profile, function)) ||
		    (mangled && string_equal(name->text, mangled)))
			return true;
	}
	return false;
}

bool selection_wants(const struct selection_options *options, const struct profile *profile,
		     uint32_t function)
{
	return (!options->included.count || is_listed(&options->included, profile, function)) &&
	       !is_listed(&options->excluded, profile, function);
}
