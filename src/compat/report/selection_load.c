#include "compat/report/selection_load.h"

#include "cli/options/reading.h"
#include "compat/report/find_slices.h"
#include "compat/report/sample_filter.h"
#include "compat/report/smart_names.h"
#include "compat/tool.h"
#include "image/demangle.h"
#include "profile/sum/resample.h"
#include "view/facts/facts.h"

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
		vector_push(&request.sources, source_of_file(slice->path));
		request.keep_cpus |= slice->setup.separate & OP_SEPARATE_CPU;
	}
	return profile_load(&request, &event->profile);
}

// Events share slices, and so have many warnings in common. Each is printed once.
static void warn_of_missed(struct string_set *printed, const struct selected_event *event)
{
	const struct profile_facts *facts = &event->profile->facts;
	vector_for_each(damage, &facts->damage)
		op_print_once(printed, "warning: %s; using the part before that", (*damage)->cause);
	AUTO_BUFFER struct buffer missed = { 0 };
	if (facts_put_missed(&missed, facts))
		op_print_once(printed, "warning: missed while recording %s: %s", event->label.name,
			      buffer_text(&missed));
	AUTO_BUFFER struct buffer ending = { 0 };
	if (facts_put_ending(&ending, facts))
		op_print_once(printed, "warning: %s", buffer_text(&ending));
	if (facts->all.waiting_samples)
		op_print_once(printed, "warning: left out %s of threads that were waiting",
			      phrase_counted(facts->all.waiting_samples, "sample").text);
	vector_for_each(note, &facts->notes)
		op_print_once(printed, "warning: %s", *note);
}

// OProfile's layouts have no weights. An entry whose count becomes 0 stays, so that the
// attributions keep their indexes.
static void count_by_weight(struct string_set *printed, struct selected_event *event)
{
	struct profile *profile = event->profile;
	AUTO(resampled_free) struct resampled resampled = resample(profile, false);
	if (!resampled.scale)
		return;
	memcpy(profile->entries.items, resampled.profile.entries.items,
	       profile->entries.count * sizeof(*profile->entries.items));
	op_print_once(
		printed,
		"warning: %s was sampled at different rates, so its counts are resampled in proportion to each sample's period",
		event->label.name);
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
	TRY(selection_find_slices(selection));
	vector_for_each(event, &selection->events)
		TRY(load_event(selection, event));

	AUTO(string_set_free) struct string_set printed = { 0 };
	size_t kept = 0, left = 0;
	vector_for_each(event, &selection->events) {
		warn_of_missed(&printed, event);
		bool is_matched = selection_filter_event(selection, event);
		count_by_weight(&printed, event);
		left += event->profile->entries.count;
		if (is_matched)
			selection->events.items[kept++] = *event;
		else
			selected_event_deinit(event);
	}
	selection->events.count = kept;
	if (kept && !left)
		tool_say("warning: the symbols that were chosen have no samples");
	return kept ? NULL : selection_too_strict();
}
