#include "compat/report/selection_load.h"

#include <strings.h>
#include <sys/stat.h>

#include "cli/options/reading.h"
#include "compat/control/settings.h"
#include "compat/report/sample_filter.h"
#include "compat/report/smart_names.h"
#include "compat/tool.h"
#include "image/demangle.h"
#include "profile/sum/resample.h"
#include "session/session.h"
#include "view/facts/facts.h"

static char *usual_dir(void)
{
	struct stat st;
	char *local = realpath(OP_LOCAL_DIR, NULL);
	if (local && stat(local, &st) == 0 && S_ISDIR(st.st_mode))
		return local;
	free(local);
	return op_stored_session_dir() ?: xstrdup(OP_SYSTEM_DIR);
}

static void choose_dir(struct selection *selection)
{
	const struct term *archive = &selection->specification->terms[TAG_ARCHIVE];
	const char *given = selection->options->session_dir;
	if (archive->count) {
		selection->dir = xasprintf("%s" OP_SYSTEM_DIR, archive->items[0].text);
		return;
	}
	selection->dir = given ? xstrdup(given) : usual_dir();
	// A difference prints this only once: for the first of its profiles that is not an archive.
	const struct specification *first = selection->options->specifications.items;
	if (!given && (selection->specification == first || first->terms[TAG_ARCHIVE].count))
		tool_say("Using %s/" SESSION_SAMPLES "/ for samples directory.", selection->dir);
}

static const char *intern(struct selection *selection, const char *text)
{
	return string_set_intern(&selection->strings, text);
}

static struct op_setup intern_setup(struct selection *selection, struct op_setup setup)
{
	for (size_t i = 0; i < setup.event_count; i++)
		setup.events[i] = intern(selection, setup.events[i]);
	setup.vmlinux = intern(selection, setup.vmlinux);
	setup.images = intern(selection, setup.images);
	return setup;
}

static bool wants_event(const struct specification *specification, const struct op_label *label)
{
	const struct term *terms = specification->terms;
	bool is_named = !terms[TAG_EVENT].count;
	vector_for_each(name, &terms[TAG_EVENT])
		is_named |= string_equal(name->text, "all") || !strcasecmp(name->text, label->name);
	return is_named && term_allows(&terms[TAG_COUNT], label->count) &&
	       term_allows(&terms[TAG_UNIT_MASK], label->mask);
}

static struct selected_event *event_for(struct selection *selection, const struct op_label *label,
					const char *recorded_name)
{
	vector_for_each(event, &selection->events) {
		if (event->recorded_name == recorded_name && event->label.mask == label->mask &&
		    string_equal(event->label.title, label->title))
			return event;
	}
	vector_push(&selection->events, (struct selected_event){ *label, recorded_name });
	return vector_last(&selection->events);
}

// An event may be defined again, as when its rate changes. The setup lists each once.
static void add_slice(struct selection *selection, struct selected_slice slice,
		      const struct capture *capture)
{
	AUTO(string_set_free) struct string_set names = { 0 };
	bool is_wanted = false;
	for (size_t i = 1; i < capture->events.count; i++) {
		const struct capture_event *recorded = &capture->events.items[i];
		size_t nth = names.strings.count;
		if (string_set_add(&names, recorded->name) <= nth)
			continue;
		const char *spec = nth < slice.setup.event_count ? slice.setup.events[nth] : NULL;
		struct op_label label = op_label_of(spec, recorded);
		if (!wants_event(selection->specification, &label))
			continue;
		struct selected_event *event =
			event_for(selection, &label, intern(selection, recorded->name));
		vector_push(&event->slices, selection->slices.count);
		is_wanted = true;
	}
	if (!is_wanted)
		return;
	if (!selection->slices.count)
		selection->cpu = op_cpu_of(capture);
	vector_push(&selection->slices, slice);
}

// Increments *ret_sampled if the slice has any sample.
static struct error *probe_slice(struct selection *selection, const char *session, const char *path,
				 size_t *ret_sampled)
{
	AUTO(capture_cleanup) struct capture *capture = NULL;
	TRY(capture_open(path, &capture));
	struct capture_record first;
	bool has_more;
	do
		has_more = capture_next_skipping_mappings(capture, &first);
	while (has_more && first.kind == CAPTURE_LOSS);
	if (capture_measure(capture, &form_syscalls) || capture->is_exact)
		return error_create(EINVAL, NULL, "%s holds no samples, but a trace", path);
	*ret_sampled += has_more;
	struct selected_slice slice = { intern(selection, session), intern(selection, path),
					intern_setup(selection, op_setup_of(capture)) };
	add_slice(selection, slice, capture);
	return NULL;
}

static struct error *probe_session(struct selection *selection, const char *session,
				   size_t *ret_sampled)
{
	AUTO(slices_free) struct slices slices = { 0 };
	TRY(session_slices(selection->dir, session, &slices));
	vector_for_each(slice, &slices) {
		if (!slice->size) // its recorder has yet to write
			continue;
		AUTO(error_cleanup)
		struct error *err = probe_slice(selection, session, slice->path, ret_sampled);
		if (err && err->code == EACCES)
			return TAKE(err);
		if (err)
			tool_say("warning: %s; leaving it out", err->cause);
	}
	return NULL;
}

static struct error *check_sessions(const struct selection *selection,
				    const struct session_names *known)
{
	vector_for_each(wanted, &selection->specification->terms[TAG_SESSION]) {
		if (strpbrk(wanted->text, "*?[") || string_equal(wanted->text, SESSION_CURRENT))
			continue;
		TRY(session_check_name(wanted->text));
		AUTO_BUFFER struct buffer others = { 0 };
		bool exists = false;
		vector_for_each(name, known) {
			exists |= string_equal(*name, wanted->text);
			buffer_printf(&others, "%s%s", others.size ? ", " : ", only ", *name);
		}
		if (!exists)
			tool_say("warning: %s has no session %s%s", selection->dir, wanted->text,
				 buffer_text(&others));
	}
	return NULL;
}

static bool wants_session(const struct specification *specification, const char *name)
{
	const struct term *sessions = &specification->terms[TAG_SESSION];
	return (sessions->count ? term_matches(sessions, name) :
				  string_equal(name, SESSION_CURRENT)) &&
	       !term_matches(&specification->terms[TAG_SESSION_EXCLUDE], name);
}

// Fills in the selection's directory, slices and events. It reads only the start of each slice, so
// the events have no profiles yet.
static struct error *find_slices(struct selection *selection)
{
	choose_dir(selection);
	AUTO(session_names_free) struct session_names sessions = { 0 };
	TRY(session_list(selection->dir, &sessions));
	TRY(check_sessions(selection, &sessions));
	size_t sampled = 0;
	vector_for_each(session, &sessions) {
		if (wants_session(selection->specification, *session))
			TRY(probe_session(selection, *session, &sampled));
	}
	return sampled ? NULL : selection_no_samples();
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
		.frames = FRAMES_MACHINE,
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
	TRY(find_slices(selection));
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
