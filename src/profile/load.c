#include "profile/load.h"

#include "profile/calls.h"
#include "profile/merge.h"

// The state of one pass over one capture. Ids are the capture's own.
struct pass {
	const struct profile_request *request;
	struct profile *profile;
	struct capture *capture;
	uint32_t event; // of the samples so far
	VECTOR(bool) wanted; // by task
	// Most stacks belong to one thread, so the first entry of each is found without hashing.
	// Both hold an entry's index plus one.
	VECTOR(uint32_t) first_entry;
	struct key_map other_entries;
	struct calls calls;
};

static void pass_deinit(struct pass *pass)
{
	capture_destroy(pass->capture);
	vector_free(&pass->wanted);
	vector_free(&pass->first_entry);
	key_map_free(&pass->other_entries);
	calls_deinit(&pass->calls);
}

static bool is_wanted(struct pass *pass, uint32_t task_id, uint64_t time_ns)
{
	const struct filter *filter = &pass->request->filter;
	while (unlikely(pass->wanted.count <= task_id)) {
		const struct capture_task *task = &pass->capture->tasks.items[pass->wanted.count];
		vector_push(&pass->wanted, pass->wanted.count && filter_wants_task(filter, task));
	}
	return pass->wanted.items[task_id] && filter_wants_time(filter, time_ns);
}

static struct profile_entry *entry_for(struct pass *pass, const struct capture_sample *sample)
{
	struct profile *profile = pass->profile;
	uint32_t cpu = pass->request->keep_cpus ? sample->cpu : 0;
	if (pass->first_entry.count <= sample->stack)
		vector_resize(&pass->first_entry, pass->capture->stacks.count);
	uint32_t *slot = &pass->first_entry.items[sample->stack];
	if (*slot) {
		struct profile_entry *first = &profile->entries.items[*slot - 1];
		if (first->task == sample->task && first->cpu == cpu)
			return first;
		slot = key_map_put(&pass->other_entries,
				   (struct key){ sample->stack, sample->task, cpu });
	}
	if (!*slot) {
		vector_push(&profile->entries,
			    (struct profile_entry){ sample->stack, sample->task, cpu });
		*slot = profile->entries.count;
	}
	return &profile->entries.items[*slot - 1];
}

static struct error *adopt_event(struct pass *pass, struct capture_event event)
{
	struct profile *profile = pass->profile;
	struct capture_event *kept = &profile->facts.event;
	event.name = string_set_intern(&profile->strings, event.name);
	event.unit = string_set_intern(&profile->strings, event.unit);
	if (!profile->facts.all.samples) {
		*kept = event;
		profile->facts.is_trace = pass->capture->is_trace;
	}
	if (kept->name != event.name || kept->unit != event.unit)
		return error_create(EINVAL, "read them one at a time",
				    "cannot add the %s samples of %s to %s samples", event.name,
				    pass->capture->name, kept->name);
	if (kept->frequency_hz != event.frequency_hz)
		kept->frequency_hz = 0;
	kept->user_only |= event.user_only;
	return NULL;
}

static struct error *add_sample(struct pass *pass, const struct capture_sample *sample)
{
	if (unlikely(sample->event != pass->event))
		TRY(adopt_event(pass, pass->capture->events.items[sample->event]));
	pass->event = sample->event;
	struct sum one = { 1 + (uint64_t)sample->repeats, sample->weight };
	sum_add(&pass->profile->facts.all, one);
	if (is_wanted(pass, sample->task, sample->time_ns))
		sum_add(&entry_for(pass, sample)->sum, one);
	return NULL;
}

// Times count as `sonde trace` shows them.
static void add_call(struct pass *pass, const struct capture_syscall *call)
{
	if (call->state == CAPTURE_SYSCALL_OPEN)
		return;
	struct sum one = { 1, pass->request->weigh_by_time ? call->duration_ns : 1 };
	sum_add(&pass->profile->facts.all, one);
	if (is_wanted(pass, call->task, capture_trace_time(pass->capture, call->time_ns)))
		sum_add(&calls_entry(&pass->calls, pass->profile, call)->sum, one);
}

static struct error *adopt_trace(struct pass *pass)
{
	const char *unit = pass->request->weigh_by_time ? "nanoseconds" : "calls";
	return adopt_event(pass, (struct capture_event){ "syscalls", unit });
}

// A capture is a trace or it is not: what comes before its first sample or call decides.
static struct error *read_samples(struct pass *pass)
{
	struct capture *capture = pass->capture;
	struct capture_record record;
	bool more = capture_next_event(capture, &record), is_trace = capture->is_trace;
	if (is_trace)
		TRY(adopt_trace(pass));
	else if (pass->request->weigh_by_time)
		return error_create(EINVAL, "drop --weight", "%s is not a trace of system calls",
				    capture->name);
	for (; more; more = capture_next(capture, &record)) {
		if (record.kind == CAPTURE_SAMPLE && !is_trace)
			TRY(add_sample(pass, &record.sample));
		else if (record.kind == CAPTURE_SYSCALL && is_trace)
			add_call(pass, &record.syscall);
	}
	calls_add_frames(&pass->calls, pass->profile, capture, pass->request->put_call_name);
	if (!pass->profile->facts.all.samples && capture->events.count > 1)
		return adopt_event(pass, *vector_last(&capture->events));
	return NULL;
}

static void add_meta(struct profile *profile, struct capture_meta meta)
{
	const char **texts[] = { &meta.writer, &meta.engine, &meta.command,
				 &meta.host,   &meta.kernel, &meta.arch };
	array_for_each(text, texts)
		**text = string_set_intern(&profile->strings, **text);
	if (!profile->facts.captures++)
		profile->facts.meta = meta;
	profile->facts.commands_differ |= meta.command != profile->facts.meta.command;
}

static void add_note(struct profile *profile, const char *text)
{
	text = string_set_intern(&profile->strings, text);
	vector_for_each(note, &profile->facts.notes) {
		if (*note == text)
			return;
	}
	vector_push(&profile->facts.notes, text);
}

static void add_facts(struct profile *profile, struct capture *capture)
{
	struct profile_facts *facts = &profile->facts;
	add_meta(profile, capture->meta);
	facts->version = MAX(facts->version, capture->version);
	facts->totals.samples += capture->totals.samples;
	for (size_t root = 0; root < CAPTURE_ROOT_LIMIT; root++)
		facts->totals.by_root[root] += capture->totals.by_root[root];
	facts->totals.lost += capture->totals.lost;
	facts->totals.throttles += capture->totals.throttles;
	facts->totals.duration_ns += capture->totals.duration_ns;
	facts->end.duration_ns += capture->end.duration_ns;
	facts->end.cpu_ns += capture->end.cpu_ns;
	facts->end.unseen_ns += capture->end.unseen_ns;
	facts->end.exit_status = capture->end.exit_status ?: facts->end.exit_status;
	if (capture->end.unseen_cause)
		facts->end.unseen_cause =
			string_set_intern(&profile->strings, capture->end.unseen_cause);
	vector_for_each(note, &capture->notes)
		add_note(profile, *note);
	if (capture->damage)
		vector_push(&facts->damage, TAKE(capture->damage));
}

static struct error *load_one(const struct profile_request *request, struct merger *merger,
			      const char *path)
{
	AUTO(pass_deinit) struct pass pass = { .request = request, .profile = merger->profile };
	size_t first_entry = pass.profile->entries.count;
	TRY(capture_open(path, &pass.capture));
	TRY(read_samples(&pass));
	merger_add(merger, pass.capture, first_entry);
	add_facts(pass.profile, pass.capture);
	return NULL;
}

struct error *profile_load(const struct profile_request *request, struct profile **ret)
{
	AUTO(profile_cleanup) struct profile *profile = profile_create();
	AUTO(merger_deinit) struct merger merger = { profile, request->demangle };
	profile->facts.event = (struct capture_event){ .name = "", .unit = "" };
	vector_for_each(path, &request->paths)
		TRY(load_one(request, &merger, *path));
	merger_finish(&merger);
	TRY(filter_apply(&request->filter, profile));
	*ret = TAKE(profile);
	return NULL;
}
