#include "profile/filter.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/function_name.h"
#include "base/nearest.h"

// The kernel cuts the name of a thread to this length.
#define LONGEST_COMM 15

// Looks for a pattern among names, and for what it may have meant in case it matches none.
struct search {
	const char *pattern;
	bool found;
	struct nearest nearest;
	const char *container; // the shortest name that holds the pattern
};

static struct search search_for(const char *pattern)
{
	return (struct search){ .pattern = pattern, .nearest.word = pattern };
}

static void search_suggest(struct search *search, const char *name)
{
	if (search->found)
		return;
	nearest_offer(&search->nearest, name);
	if (strcasestr(name, search->pattern) &&
	    (!search->container || strlen(name) < strlen(search->container)))
		search->container = name;
}

static struct error *search_result(const struct search *search, const struct profile *profile,
				   const char *kind, const char *remedy)
{
	const char *seen =
		profile->facts.measure.method == MEASURE_SAMPLED ? "sampled" : "recorded";
	if (search->found)
		return NULL;
	const char *guess = search->nearest.match ?: search->container;
	if (guess)
		return error_create(ENOENT, remedy, "no %s %s matches '%s' (did you mean '%s'?)",
				    seen, kind, search->pattern, guess);
	return error_create(ENOENT, remedy, "no %s %s matches '%s'", seen, kind, search->pattern);
}

static bool task_matches(const char *pattern, uint32_t id, const char *name)
{
	char number[sizeof("4294967295")];
	snprintf(number, sizeof(number), "%u", id);
	return string_equal(pattern, number) || name_matches(pattern, name) ||
	       (strlen(name) == LONGEST_COMM && starts_with(pattern, name));
}

static bool any_task_matches(const struct words *patterns, uint32_t id, const char *name)
{
	vector_for_each(pattern, patterns) {
		if (task_matches(*pattern, id, name))
			return true;
	}
	return !patterns->count;
}

bool filter_wants_task(const struct filter *filter, const struct capture_task *task)
{
	return any_task_matches(&filter->processes, task->pid, task->process_comm) &&
	       any_task_matches(&filter->threads, task->tid, task->comm);
}

bool filter_clip_wait(const struct filter *filter, uint64_t epoch_ns, struct capture_sample *sample)
{
	if (!sample->weight)
		return filter_wants_time(filter, epoch_ns, sample->time_ns);
	// A wait may have begun before the capture did.
	__int128 end = sample->time_ns, start = end - sample->weight;
	if (filter->from_ns)
		start = MAX(start, (__int128)filter->from_ns);
	if (filter->since_ns)
		start = MAX(start, (__int128)filter->since_ns - epoch_ns);
	if (filter->to_ns)
		end = MIN(end, (__int128)filter->to_ns);
	if (filter->until_ns)
		end = MIN(end, (__int128)filter->until_ns - epoch_ns);
	if (start >= end)
		return false;
	double count = (1.0 + sample->repeats) * (double)(end - start) / (double)sample->weight;
	sample->repeats = MAX(llround(count), 1) - 1;
	sample->weight = end - start;
	sample->time_ns = MAX(end, 0);
	return true;
}

static struct error *find_task(const struct profile *profile, const char *pattern, bool is_thread)
{
	struct search search = search_for(pattern);
	for (size_t i = 1; i < profile->tasks.count && !search.found; i++) {
		const struct profile_task *task = &profile->tasks.items[i];
		const char *name = is_thread ? task->comm : task->process_comm;
		search.found = task_matches(pattern, is_thread ? task->tid : task->pid, name);
		search_suggest(&search, name);
	}
	if (is_thread)
		return search_result(&search, profile, "thread",
				     "`sonde report --by thread` lists them");
	return search_result(&search, profile, "process", "`sonde report --by process` lists them");
}

// Whether `pattern` is a library's name up to ".so", or up to a part of its version.
static bool library_matches(const char *pattern, const char *name)
{
	const char *suffix = strstr(name, ".so");
	size_t length = strlen(pattern);
	return suffix && starts_with(name, pattern) && name + length >= suffix &&
	       name[length] == '.';
}

static bool script_matches(const char *pattern, const struct profile_function *function)
{
	return name_matches(pattern, function->file) ||
	       name_matches(pattern, function->short_file) ||
	       name_matches(pattern, base_name(function->file));
}

static struct error *mark_images(const struct profile *profile, const char *pattern, bool *marks,
				 bool *scripts)
{
	struct search search = search_for(pattern);
	for (size_t i = 1; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		if (!function->short_file)
			continue;
		if (script_matches(pattern, function))
			scripts[i] = search.found = true;
		search_suggest(&search, function->short_file);
	}
	for (size_t i = 1; i < profile->images.count; i++) {
		const struct profile_image *image = &profile->images.items[i];
		if (name_matches(pattern, image->name) || name_matches(pattern, image->path) ||
		    name_matches(pattern, image->label) || library_matches(pattern, image->name) ||
		    (image->language && string_equal(pattern, image->language)))
			marks[i] = search.found = true;
		search_suggest(&search, image->name);
	}
	return search_result(&search, profile, "image", "`sonde report --by image` lists them");
}

static bool function_matches(const char *pattern, const struct profile_function *function)
{
	if (function->language ? dotted_name_matches(pattern, function->name) :
				 function_name_matches(pattern, function->name, function->mangled))
		return true;
	if (!ends_with(pattern, ")"))
		return false;
	const char *qualifiers[] = { function->qualifier, function->short_file };
	array_for_each(qualifier, qualifiers) {
		AUTO_FREE char *qualified =
			*qualifier ? xasprintf("%s (%s)", function->name, *qualifier) : NULL;
		if (qualified && string_equal(pattern, qualified))
			return true;
	}
	return false;
}

struct error *filter_mark_functions(const struct profile *profile, const char *pattern, bool *marks)
{
	struct search search = search_for(pattern);
	for (size_t i = PROFILE_TRUNCATED + 1; i < profile->functions.count; i++) {
		if (function_matches(pattern, &profile->functions.items[i]))
			marks[i] = search.found = true;
	}
	AUTO(string_set_free) struct string_set bare_names = { 0 };
	AUTO_BUFFER struct buffer bare = { 0 };
	for (size_t i = PROFILE_TRUNCATED + 1; i < profile->functions.count && !search.found; i++) {
		bare.size = 0;
		const struct profile_function *function = &profile->functions.items[i];
		name_collapse(&bare, function->name, function->language ? "" : "<(", NULL);
		string_set_add(&bare_names, buffer_text(&bare));
	}
	vector_for_each(name, &bare_names.strings) {
		search_suggest(&search, *name);
		const char *scope_end = strrchr(*name, ':') ?: strrchr(*name, '.');
		if (scope_end)
			search_suggest(&search, scope_end + 1);
	}
	return search_result(&search, profile, "function", "`sonde report --all` lists them");
}

const char *filter_folding_remedy(const struct profile *profile, const bool *marks)
{
	for (size_t i = 1; profile->facts.has_folded_frames && i < profile->functions.count; i++) {
		if (marks[i] && profile->functions.items[i].is_runtime)
			return "add --frames all, since the runtime's own frames are folded";
	}
	return NULL;
}

// Whether each place is in a marked function. The caller frees the answer.
static bool *places_within(const struct profile *profile, const bool *marks)
{
	bool *places = xcalloc(profile->places.count, sizeof(*places));
	for (size_t i = 1; i < profile->places.count; i++) {
		const struct profile_place *place = &profile->places.items[i];
		places[i] = marks[place->function] || places[place->outer];
	}
	return places;
}

// Whether each stack holds a marked place. The caller frees the answer.
static bool *stacks_holding(const struct profile *profile, const bool *places)
{
	bool *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));
	for (size_t i = CAPTURE_ROOT_LIMIT; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		stacks[i] = places[stack->place] || stacks[stack->parent];
	}
	return stacks;
}

// A timed wait is in the kernel, and also in the image that gets its Self.
static bool is_in_images(const struct profile *profile, const struct profile_entry *entry,
			 const struct filter_marks *marks)
{
	uint32_t places[] = { profile->stacks.items[entry->stack].place,
			      profile_self(profile, entry).place };
	array_for_each(place, places) {
		uint32_t function = profile->places.items[*place].function;
		if (marks->scripts[function] ||
		    marks->images[profile->functions.items[function].image])
			return true;
	}
	return false;
}

static void keep_entries(struct profile *profile, const struct filter_marks *marks)
{
	const bool *images = marks->images;
	AUTO_FREE bool *stacks = marks->places ? stacks_holding(profile, marks->places) : NULL;
	size_t kept = 0;
	bool renumbers = profile->timeline.moments.count && (images || stacks);
	AUTO_FREE uint32_t *renumbered =
		renumbers ? xcalloc(profile->entries.count, sizeof(*renumbered)) : NULL;
	profile->selected = (struct sum){ 0 };
	vector_for_each(entry, &profile->entries) {
		if ((stacks && !stacks[entry->stack]) ||
		    (images && !is_in_images(profile, entry, marks)))
			continue;
		sum_add(&profile->selected, entry->sum);
		profile->entries.items[kept++] = *entry;
		if (renumbered)
			renumbered[entry - profile->entries.items] = kept;
	}
	profile->entries.count = kept;
	if (renumbered)
		timeline_keep(&profile->timeline, renumbered);
}

// Keeps the exact counts whose code is in a marked image and at a marked place. NULL allows all.
static void keep_exact_counts(struct profile *profile, const bool *images, const bool *places)
{
	struct exact_counts *exact = &profile->exact;
	AUTO_FREE bool *kept_at = xcalloc(profile->places.count, sizeof(*kept_at));
	for (size_t i = 1; i < profile->places.count; i++)
		kept_at[i] = (!places || places[i]) &&
			     (!images || images[profile_function_at(profile, i)->image]);
	vector_keep_if(cost, &exact->costs, kept_at[cost->place]);
	vector_keep_if(arc, &exact->arcs, kept_at[arc->site]);
	vector_keep_if(run, &exact->runs, kept_at[run->first]);
	vector_keep_if(branch, &exact->branches, kept_at[branch->from] || kept_at[branch->to]);
	vector_for_each(branch, &exact->branches)
		exact->selected_branches += branch->count;
	exact->by_image = images;
	exact->by_function = places;
}

void filter_keep_functions(struct profile *profile, const bool *marks)
{
	AUTO_FREE bool *places = places_within(profile, marks);
	keep_entries(profile, &(struct filter_marks){ .places = places });
}

// The advice for a filter that names a runtime's own code, or NULL.
static const char *remedy_for_runtime(const struct profile *profile,
				      const struct filter_marks *marks)
{
	AUTO_FREE bool *named = xcalloc(profile->functions.count, sizeof(*named));
	for (size_t i = 1; i < profile->places.count; i++)
		named[profile->places.items[i].function] |=
			(marks->places && marks->places[i]) ||
			(marks->images && marks->images[profile_function_at(profile, i)->image]);
	return filter_folding_remedy(profile, named);
}

static struct error *nothing_selected(const struct filter *filter, const struct profile *profile,
				      const struct filter_marks *marks)
{
	struct sum all = profile->facts.all;
	const char *remedy = remedy_for_runtime(profile, marks);
	if (remedy)
		return error_create(ENOENT, remedy, "no sample passes the filters");
	if (profile->exact.has_contexts && profile->exact.costs.count)
		return error_create(
			ENOENT, "add --by line",
			"that function ran only inlined, so it has no calls of its own");
	if (profile_form(profile)->has_counts)
		return error_create(ENOENT, "drop one of them", "nothing passes all the filters");
	bool lacks_waits = filter->state == FILTER_WAITING && !all.waiting_samples;
	if (lacks_waits && profile->facts.end.thread_ns)
		return error_create(ENOENT, "see what `sonde info` says was missed",
				    "--wall was on, but no wait was sampled");
	if (lacks_waits)
		return error_create(ENOENT, "record with --wall", "there are no waiting samples");
	if (filter->state == FILTER_RUNNING && !sum_running(all).samples)
		return error_create(ENOENT, "drop that filter", "there are only waiting samples");
	if (filter_has_times(filter))
		return error_create(
			ENOENT, "widen the range, or drop a filter",
			"no sample passes the filters in that part of the %.3f s recorded",
			(double)profile->facts.totals.duration_ns / NS_PER_S);
	if (filter->state == FILTER_WAITING && profile->facts.keeps_wakers &&
	    profile->facts.has_wakes)
		return error_create(ENOENT, "filters match the thread that waited, not its waker",
				    "no sample passes the filters");
	if (filter->images.count)
		return error_create(ENOENT, "to count what an image calls, use --function",
				    "no sample that passes the filters was running in that image");
	return error_create(ENOENT, "drop one of them", "no sample passes all the filters");
}

struct error *filter_mark(const struct filter *filter, const struct profile *profile,
			  struct filter_marks *ret)
{
	vector_for_each(pattern, &filter->processes)
		TRY(find_task(profile, *pattern, false));
	vector_for_each(pattern, &filter->threads)
		TRY(find_task(profile, *pattern, true));
	AUTO_FREE bool *images = xcalloc(profile->images.count, sizeof(*images));
	AUTO_FREE bool *scripts = xcalloc(profile->functions.count, sizeof(*scripts));
	vector_for_each(pattern, &filter->images)
		TRY(mark_images(profile, *pattern, images, scripts));
	AUTO_FREE bool *functions = xcalloc(profile->functions.count, sizeof(*functions));
	vector_for_each(pattern, &filter->functions)
		TRY(filter_mark_functions(profile, *pattern, functions));

	ret->images = filter->images.count ? TAKE(images) : NULL;
	ret->scripts = filter->images.count ? TAKE(scripts) : NULL;
	ret->places = filter->functions.count ? places_within(profile, functions) : NULL;
	return NULL;
}

void filter_marks_free(struct filter_marks *marks)
{
	free(marks->images);
	free(marks->scripts);
	free(marks->places);
}

struct error *filter_apply(const struct filter *filter, struct profile *profile)
{
	AUTO(filter_marks_free) struct filter_marks marks = { 0 };
	TRY(filter_mark(filter, profile, &marks));
	keep_entries(profile, &marks);
	if (profile_form(profile)->has_counts)
		keep_exact_counts(profile, marks.images, marks.places);
	// A branch may leave or reach code in which no run starts.
	if (profile_form(profile)->has_branch_trace && profile->exact.selected_branches)
		return NULL;
	if (profile->facts.all.samples && !profile->selected.samples)
		return nothing_selected(filter, profile, &marks);
	return NULL;
}

void filter_deinit(struct filter *filter)
{
	vector_free(&filter->processes);
	vector_free(&filter->threads);
	vector_free(&filter->images);
	vector_free(&filter->functions);
}
