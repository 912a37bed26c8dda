#include "profile/load/load.h"

#include "profile/exact/load.h"
#include "profile/load/facts.h"
#include "profile/load/merge.h"
#include "profile/load/samples.h"
#include "profile/load/syscalls.h"
#include "profile/load/wait_sums.h"
#include "profile/waits.h"

struct loader {
	// With the event by its full name, if a source has chosen one.
	struct profile_request request;
	struct merger merger;
	struct exact_sums exact_sums;
	const struct source *source; // the one that is being read
};

// What becomes of the samples of one of a capture's events.
struct event_use {
	size_t index; // among the profile's events
	bool is_chosen;
	bool has_wakes;
};

// The state of one pass over one capture. Ids are the capture's own.
struct pass {
	const struct profile_request *request;
	struct profile *profile;
	struct capture *capture;
	const struct measure_form *form; // of the records to read
	const char *chosen; // the name of the event to read; NULL until it is known
	VECTOR(struct event_use) events;
	// The chosen event may be defined again, with another rate.
	uint32_t last_definition, last_sampled;
	uint64_t skipped[CAPTURE_ROOT_LIMIT]; // samples of other events
	VECTOR(bool) wanted; // by task
	struct samples samples;
	struct wait_sums waits;
	struct syscall_sums syscalls;
};

static void pass_deinit(struct pass *pass)
{
	vector_free(&pass->events);
	vector_free(&pass->wanted);
	samples_deinit(&pass->samples);
	wait_sums_deinit(&pass->waits);
	syscall_sums_deinit(&pass->syscalls);
}

static void start_sums(struct pass *pass)
{
	pass->samples = (struct samples){ pass->request, pass->profile, pass->capture };
	pass->waits = (struct wait_sums){ pass->request, pass->profile, pass->capture };
}

static inline bool wants_task(struct pass *pass, uint32_t task_id)
{
	const struct filter *filter = &pass->request->filter;
	while (unlikely(pass->wanted.count <= task_id)) {
		const struct capture_task *task = &pass->capture->tasks.items[pass->wanted.count];
		vector_push(&pass->wanted, pass->wanted.count && filter_wants_task(filter, task));
	}
	return pass->wanted.items[task_id];
}

static bool is_wanted(struct pass *pass, uint32_t task_id, uint64_t time_ns)
{
	uint64_t epoch_ns = pass->capture->meta.realtime_ns + pass->capture->trace.start_ns;
	return wants_task(pass, task_id) &&
	       filter_wants_time(&pass->request->filter, epoch_ns, time_ns);
}

// Makes it the profile's measure, or checks that it is the same as that of the earlier captures.
static struct error *adopt_measure(struct pass *pass, struct measure measure)
{
	struct profile *profile = pass->profile;
	struct measure *kept = &profile->facts.measure;
	measure.name = string_set_intern(&profile->strings, measure.name);
	measure.unit_name = string_set_intern(&profile->strings, measure.unit_name);
	if (!profile->facts.all.samples)
		*kept = measure;
	if (kept->name != measure.name || kept->unit_name != measure.unit_name)
		return error_create(EINVAL, "read them one at a time",
				    "cannot add the %s samples of %s to %s samples", measure.name,
				    pass->capture->name, kept->name);
	if (kept->frequency_hz != measure.frequency_hz)
		kept->frequency_hz = 0;
	if (kept->period != measure.period)
		kept->period = 0;
	kept->user_only |= measure.user_only;
	return NULL;
}

static struct error *adopt_event(struct pass *pass, uint32_t event)
{
	return adopt_measure(pass, measure_of_event(&pass->capture->events.items[event]));
}

// Without -e, a later capture is read for the event of the first, wherever it lists that event.
static struct error *choose_event(struct pass *pass)
{
	const struct capture *capture = pass->capture;
	const char *wanted = pass->request->event, *earlier = pass->profile->facts.measure.name;
	if (pass->chosen)
		return NULL;
	if (wanted)
		pass->chosen = capture_find_event(capture, wanted);
	else if (capture->events.count > 1)
		pass->chosen = (*earlier ? capture_find_event(capture, earlier) : NULL) ?:
				       capture->events.items[1].name;
	if (pass->chosen || !wanted)
		return NULL;
	AUTO_BUFFER struct buffer names = { 0 };
	for (size_t i = 1; i < capture->events.count; i++)
		buffer_printf(&names, "%s%s", i > 1 ? ", " : "", capture->events.items[i].name);
	return error_create(ENOENT, NULL, "%s has no event named %s%s%s", capture->name, wanted,
			    names.size ? ", only " : "", buffer_text(&names));
}

// Registers the events that the capture has defined since the last call.
static struct error *register_events(struct pass *pass)
{
	const struct capture *capture = pass->capture;
	TRY(choose_event(pass));
	while (pass->events.count < capture->events.count) {
		const struct capture_event *event = &capture->events.items[pass->events.count];
		struct event_use use = { 0 };
		if (pass->events.count)
			use = (struct event_use){ facts_list_event(pass->profile, event->name),
						  string_equal(event->name, pass->chosen),
						  event->has_wakes };
		vector_push(&pass->events, use);
		if (use.is_chosen)
			pass->last_definition = pass->events.count - 1;
	}
	return NULL;
}

// Only a wait that the scheduler timed is known to cover an interval.
static void add_wait(struct pass *pass, struct capture_sample sample, bool is_timed)
{
	if (is_timed ? wants_task(pass, sample.task) &&
			       filter_clip_wait(&pass->request->filter,
						pass->capture->meta.realtime_ns, &sample) :
		       is_wanted(pass, sample.task, sample.time_ns))
		wait_sums_add(&pass->waits, &sample);
}

static struct error *add_sample(struct pass *pass, const struct capture_sample *sample)
{
	struct profile_facts *facts = &pass->profile->facts;
	if (unlikely(sample->event >= pass->events.count))
		TRY(register_events(pass));
	struct event_use use = pass->events.items[sample->event];
	struct sum one = sum_of_sample(sample);
	facts->events.items[use.index].samples += one.samples;
	if (!use.is_chosen) {
		pass->skipped[pass->capture->roots.items[sample->stack]] += one.samples;
		return NULL;
	}
	if (unlikely(sample->event != pass->last_sampled))
		TRY(adopt_event(pass, sample->event));
	pass->last_sampled = sample->event;
	sum_add(&facts->all, one);
	if (!filter_wants_state(&pass->request->filter, sample->waiting))
		return NULL;
	if (sample->waiting && (use.has_wakes || pass->request->show_wakers))
		add_wait(pass, *sample, use.has_wakes);
	else if (is_wanted(pass, sample->task, sample->time_ns))
		samples_add(&pass->samples, sample);
	return NULL;
}

// Times count as `sonde trace` shows them.
static void add_syscall(struct pass *pass, const struct capture_syscall *call)
{
	if (call->state == CAPTURE_SYSCALL_OPEN)
		return;
	struct sum one = { 1, pass->profile->facts.measure.is_count ? 1 : call->duration_ns };
	sum_add(&pass->profile->facts.all, one);
	uint64_t time_ns = capture_trace_time(pass->capture, call->time_ns);
	if (!is_wanted(pass, call->task, time_ns) ||
	    !filter_wants_state(&pass->request->filter, false))
		return;
	struct profile_entry *entry = syscall_sums_entry(&pass->syscalls, pass->profile, call);
	sum_add(&entry->sum, one);
	if (pass->request->keep_timeline)
		timeline_add_call(&pass->profile->timeline,
				  moment_of(pass->profile, entry - pass->profile->entries.items,
					    time_ns, one),
				  call);
}

// Returns false for a record that is of no use without its stack.
static bool reduce_to_root(const struct capture *capture, struct capture_record *record)
{
	if (record->kind == CAPTURE_SAMPLE)
		record->sample.stack = capture->roots.items[record->sample.stack];
	return record->kind == CAPTURE_SAMPLE;
}

// Reads on from `record`, which is NULL if the capture has ended.
static struct error *read_samples(struct pass *pass, struct capture_record *record)
{
	struct capture *capture = pass->capture;
	bool has_syscalls = pass->form->has_syscalls;
	if (!has_syscalls && pass->request->weigh_by_time)
		return error_create(EINVAL, "drop --weight", "%s is not a trace of system calls",
				    capture->name);
	start_sums(pass);
	for (bool more = record; more; more = capture_next(capture, record)) {
		if (unlikely(capture->keeps_only_roots) && !reduce_to_root(capture, record))
			continue;
		if (record->kind == CAPTURE_SAMPLE && !has_syscalls)
			TRY(add_sample(pass, &record->sample));
		else if (record->kind == CAPTURE_SYSCALL && has_syscalls)
			add_syscall(pass, &record->syscall);
		else if (record->kind == CAPTURE_WAKE)
			wait_sums_wake(&pass->waits, &record->wake);
	}
	return capture_take_refusal(capture);
}

// Takes the other events' samples and unseen time out of the capture's totals.
static void keep_chosen_totals(struct pass *pass)
{
	struct capture *capture = pass->capture;
	for (size_t root = 0; root < CAPTURE_ROOT_LIMIT; root++) {
		capture->totals.samples -= pass->skipped[root];
		capture->totals.by_root[root] -= pass->skipped[root];
	}
	// An event has a tally for each time that it was started.
	uint64_t unseen_ns = 0;
	vector_for_each(tally, &capture->event_totals) {
		if (!pass->events.items[tally->event].is_chosen)
			continue;
		capture->end.unseen_ns = unseen_ns += tally->unseen_ns;
		capture->end.unseen_cause = tally->unseen_cause;
	}
	vector_for_each(unseen, &capture->unseen) {
		if (pass->events.items[unseen->event].is_chosen)
			unseen_add(&pass->profile->facts.unseen, unseen);
	}
}

// After a capture's last sample or call, moves what was summed into the profile.
static struct error *finish_pass(struct pass *pass, struct merger *merger, size_t first_entry)
{
	samples_flush(&pass->samples);
	wait_sums_finish(&pass->waits);
	syscall_sums_add_frames(&pass->syscalls, pass->profile, pass->capture,
				pass->request->put_call_name);
	TRY(register_events(pass));
	// A profile without samples still needs its measure.
	if (!pass->profile->facts.all.samples && pass->last_definition)
		TRY(adopt_event(pass, pass->last_definition));
	merger_add(merger, pass->capture, first_entry);
	keep_chosen_totals(pass);
	return NULL;
}

// Whether a slice lacks the requested event, which by now has its full name.
static bool lacks_event(const struct pass *pass)
{
	const char *wanted = pass->request->event;
	return wanted && pass->capture->events.count > 1 &&
	       !string_equal(capture_find_event(pass->capture, wanted) ?: "", wanted);
}

// Counts the samples of a slice that is left out, from `record` on, for the list of other events.
static void leave_out(struct pass *pass, struct capture_record *record)
{
	struct profile *profile = pass->profile;
	const struct capture *capture = pass->capture;
	AUTO(id_map_free) struct id_map listed = { 0 }; // by event: an index plus one
	for (bool more = record; more; more = capture_next(pass->capture, record)) {
		const struct capture_sample *sample = &record->sample;
		if (record->kind != CAPTURE_SAMPLE ||
		    !filter_wants_time(&pass->request->filter, capture->meta.realtime_ns,
				       sample->time_ns))
			continue;
		uint32_t *number = id_map_put(&listed, sample->event);
		if (!*number) {
			const char *name = capture->events.items[sample->event].name;
			AUTO_FREE char *note =
				xasprintf("slices of %s are left out; -e chooses them", name);
			facts_add_note(profile, note);
			*number = facts_list_event(profile, name) + 1;
		}
		profile->facts.events.items[*number - 1].samples += sum_of_sample(sample).samples;
	}
}

// Among sampled events the choice is left to choose_event(), since more may be defined later on.
static struct measure choose_measure(const struct profile_request *request,
				     const struct capture *capture)
{
	vector_for_each(measure, &capture->measures) {
		if (measure->form->has_counts && (capture->is_exact || request->prefers_branches))
			return *measure;
		if (measure->form->has_syscalls &&
		    measure_is_time(measure) == request->weigh_by_time)
			return *measure;
	}
	return measure_none;
}

static void apply_host_label(struct capture *capture, const struct labels *labels)
{
	vector_for_each(label, labels) {
		if (string_equal(label->key, "host"))
			capture->meta.host = label->value;
	}
}

static struct error *add_capture(struct loader *loader, struct capture *capture, bool is_slice)
{
	const struct profile_request *request = &loader->request;
	struct profile *profile = loader->merger.profile;
	AUTO(pass_deinit) struct pass pass = { request, profile, capture };
	size_t first_entry = profile->entries.count;
	capture->keeps_mappings = request->keep_mappings;
	capture->keeps_only_roots = request->only_roots;
	capture->keeps_timeline = request->keep_timeline;
	// The records before its first sample, call or count define its measures.
	struct capture_record record;
	struct capture_record *first =
		capture_next_skipping_mappings(capture, &record) ? &record : NULL;
	TRY(capture_take_refusal(capture));
	if (is_slice && lacks_event(&pass)) {
		leave_out(&pass, first);
		return NULL;
	}
	apply_host_label(capture, &loader->source->labels);
	struct measure measure = choose_measure(request, capture);
	pass.form = measure.form;
	TRY(exact_check_compatible(request, profile, capture, measure.form));
	if (measure.method != MEASURE_SAMPLED)
		TRY(adopt_measure(&pass, measure));
	if (measure.form->has_counts) {
		TRY(exact_load(request, &loader->merger, &loader->exact_sums, capture, first));
	} else {
		TRY(read_samples(&pass, first));
		TRY(finish_pass(&pass, &loader->merger, first_entry));
		profile->facts.exact.branches += capture->totals.branches;
	}
	facts_add_capture(profile, capture, &loader->source->labels);
	return NULL;
}

struct error *loader_add_capture(struct loader *loader, struct capture *capture)
{
	return add_capture(loader, capture, false);
}

struct error *loader_add_slice(struct loader *loader, struct capture *capture)
{
	loader->merger.profile->facts.is_session = true;
	return add_capture(loader, capture, true);
}

struct error *loader_add_samples(struct loader *loader, struct capture *tables,
				 const struct capture_sample *samples, size_t count)
{
	struct profile *profile = loader->merger.profile;
	AUTO(pass_deinit) struct pass pass = { &loader->request, profile, tables };
	size_t first_entry = profile->entries.count;
	apply_host_label(tables, &loader->source->labels);
	start_sums(&pass);
	vector_resize(&pass.events, 1); // "none"
	for (size_t i = 0; i < count; i++)
		TRY(add_sample(&pass, &samples[i]));
	TRY(finish_pass(&pass, &loader->merger, first_entry));
	facts_add_capture(profile, tables, &loader->source->labels);
	return NULL;
}

void loader_add_damage(struct loader *loader, struct error *err)
{
	vector_push(&loader->merger.profile->facts.damage, err);
}

static struct error *no_slice(const struct profile_request *request,
			      const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer others = { 0 };
	vector_for_each(event, &facts->events)
		buffer_printf(&others, "%s%s", others.size ? ", " : ", only of ", event->name);
	return error_create(ENOENT, NULL, "the session has no slice%s%s%s",
			    request->event ? " of " : " left", request->event ?: "",
			    buffer_text(&others));
}

static struct error *no_wakes(const struct profile_facts *facts)
{
	return error_create(ENOENT,
			    facts->is_session ?
				    "have the daemon record with --wall, which needs BPF" :
				    "record with `sonde record --wall` as root, which uses BPF",
			    "nothing in this %s says what ended a wait, so it has no wakers",
			    facts->is_session ? "session" : "capture");
}

// The last source that has a say decides, unless an earlier one has the very name that was asked
// for.
static const char *choose_common_event(const struct profile_request *request,
				       struct profile *profile)
{
	const char *similar = NULL;
	for (size_t i = request->sources.count; i--;) {
		const struct source *source = &request->sources.items[i];
		if (!source->ops->choose_event)
			continue;
		AUTO_FREE char *choice = source->ops->choose_event(source, request);
		const char *name = string_set_intern(&profile->strings, choice);
		if (name && (!request->event || string_equal(name, request->event)))
			return name;
		similar = similar ?: name;
	}
	return similar ?: request->event;
}

static void loader_deinit(struct loader *loader)
{
	exact_sums_free(&loader->exact_sums);
	merger_deinit(&loader->merger);
}

struct error *profile_load(const struct profile_request *request, struct profile **ret)
{
	AUTO(profile_cleanup) struct profile *profile = profile_create();
	AUTO(loader_deinit)
	struct loader loader = { *request, { profile, request->demangle, request->frames } };
	loader.request.event = choose_common_event(request, profile);
	if (request->show_wakers)
		loader.request.filter.state = FILTER_WAITING;
	profile->facts.keeps_wakers = request->keep_wakers || request->show_wakers;
	vector_for_each(source, &request->sources) {
		loader.source = source;
		TRY(source->ops->load(source, &loader.request, &loader));
	}
	if (!profile->facts.captures.count && profile->facts.damage.count)
		return TAKE(profile->facts.damage.items[0]);
	if (!profile->facts.captures.count)
		return no_slice(request, &profile->facts);
	merger_finish(&loader.merger);
	if (profile_form(profile)->has_counts)
		exact_sums_finish(&loader.exact_sums, profile);
	if (request->show_wakers && !profile->facts.has_wakes)
		return no_wakes(&profile->facts);
	waits_find_self(profile);
	TRY(filter_apply(&loader.request.filter, profile));
	if (request->show_wakers)
		waits_show_wakers(profile);
	timeline_sort(&profile->timeline);
	// Only after the filter, which may name an inlined function.
	if (profile_form(profile)->has_branch_trace && !request->per_instruction)
		exact_drop_inlined(profile);
	*ret = TAKE(profile);
	return NULL;
}
