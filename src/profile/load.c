#include "profile/load.h"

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
};

static void pass_deinit(struct pass *pass)
{
	capture_destroy(pass->capture);
	vector_free(&pass->wanted);
	vector_free(&pass->first_entry);
	key_map_free(&pass->other_entries);
}

static bool is_wanted(struct pass *pass, const struct capture_sample *sample)
{
	const struct filter *filter = &pass->request->filter;
	while (unlikely(pass->wanted.count <= sample->task)) {
		const struct capture_task *task = &pass->capture->tasks.items[pass->wanted.count];
		vector_push(&pass->wanted, pass->wanted.count && filter_wants_task(filter, task));
	}
	return pass->wanted.items[sample->task] && filter_wants_time(filter, sample->time_ns);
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

static struct error *adopt_event(struct pass *pass, uint32_t id)
{
	struct profile *profile = pass->profile;
	struct capture_event *kept = &profile->facts.event, event = pass->capture->events.items[id];
	event.name = string_set_intern(&profile->strings, event.name);
	event.unit = string_set_intern(&profile->strings, event.unit);
	pass->event = id;
	if (!profile->facts.all.samples)
		*kept = event;
	if (kept->name != event.name || kept->unit != event.unit)
		return error_create(EINVAL, "read them one at a time",
				    "cannot add the %s samples of %s to %s samples", event.name,
				    pass->capture->name, kept->name);
	if (kept->frequency_hz != event.frequency_hz)
		kept->frequency_hz = 0;
	kept->user_only |= event.user_only;
	return NULL;
}

static struct error *read_samples(struct pass *pass)
{
	struct profile_facts *facts = &pass->profile->facts;
	struct capture_record record;
	while (capture_next(pass->capture, &record)) {
		if (record.kind != CAPTURE_SAMPLE)
			continue;
		if (unlikely(record.sample.event != pass->event))
			TRY(adopt_event(pass, record.sample.event));
		struct sum one = { 1 + (uint64_t)record.sample.repeats, record.sample.weight };
		sum_add(&facts->all, one);
		if (is_wanted(pass, &record.sample))
			sum_add(&entry_for(pass, &record.sample)->sum, one);
	}
	if (!facts->all.samples && pass->capture->events.count > 1)
		return adopt_event(pass, pass->capture->events.count - 1);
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
