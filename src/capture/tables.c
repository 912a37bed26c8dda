#include "capture/tables.h"

void capture_tables_init(struct capture *capture)
{
	vector_resize(&capture->events, 1);
	vector_resize(&capture->images, 1);
	vector_resize(&capture->tasks, 1);
	vector_resize(&capture->frames, 1);
	vector_resize(&capture->functions, 1);
	vector_resize(&capture->places, 1);
	vector_resize(&capture->runs, 1);
	for (uint32_t root = 0; root < CAPTURE_ROOT_LIMIT; root++)
		vector_push(&capture->roots, root);
	vector_resize(&capture->stacks, CAPTURE_ROOT_LIMIT);
}

void capture_tables_deinit(struct capture *capture)
{
	vector_free(&capture->events);
	vector_free(&capture->images);
	vector_free(&capture->tasks);
	vector_free(&capture->frames);
	vector_free(&capture->stacks);
	vector_free(&capture->roots);
	vector_free(&capture->functions);
	vector_free(&capture->places);
	vector_free(&capture->runs);
	vector_free(&capture->measures);
	vector_free(&capture->mappings);
	vector_free(&capture->notes);
	vector_free(&capture->event_totals);
	vector_free(&capture->unseen);
	vector_free(&capture->settings);
}

const char *capture_setting(const struct capture *capture, const char *name)
{
	vector_for_each(setting, &capture->settings) {
		if (string_equal(setting->name, name))
			return setting->value;
	}
	return NULL;
}

const struct measure *capture_measure(const struct capture *capture,
				      const struct measure_form *form)
{
	vector_for_each(measure, &capture->measures) {
		if (measure->form == form)
			return measure;
	}
	return NULL;
}

const char *capture_find_event(const struct capture *capture, const char *wanted)
{
	const char *found = NULL;
	for (size_t i = 1; i < capture->events.count; i++) {
		const char *name = capture->events.items[i].name;
		if (string_equal(name, wanted))
			return name;
		if (!found && starts_with(name, wanted) && strchr(":/", name[strlen(wanted)]))
			found = name;
	}
	return found;
}

static void add_event(struct capture *capture, const struct capture_event *event)
{
	vector_push(&capture->measures, measure_of_event(event));
	vector_push(&capture->events, *event);
	if (event->branch_filter && !capture->has_branch_stacks)
		vector_push(&capture->measures, measure_traced_instructions);
	capture->has_branch_stacks |= event->branch_filter != 0;
}

static void count_root(struct capture *capture, struct late_sample *sample)
{
	capture->totals.by_root[capture->roots.items[sample->stack]] += sample->count;
	sample->count = 0;
}

void capture_tables_settle(struct capture *capture)
{
	array_for_each(sample, capture->late)
		count_root(capture, sample);
}

static void count_sample(struct capture *capture, uint32_t stack, uint64_t time_ns, uint64_t count)
{
	struct capture_totals *totals = &capture->totals;
	totals->samples += count;
	struct late_sample *slot = &capture->late[capture->next_late++ % ARRAY_LEN(capture->late)];
	__builtin_prefetch(&capture->roots.items[stack]);
	count_root(capture, slot);
	*slot = (struct late_sample){ stack, count };
	if (!capture->decoder)
		count_root(capture, slot);
	totals->duration_ns = MAX(totals->duration_ns, time_ns);
}

bool capture_absorb(struct capture *capture, struct capture_record *record)
{
	switch (record->kind) {
	case CAPTURE_META:
		capture->meta = record->meta;
		return false;
	case CAPTURE_START:
		capture->meta.monotonic_ns += record->start.delay_ns;
		capture->meta.realtime_ns += record->start.delay_ns;
		return false;
	case CAPTURE_EVENT:
		add_event(capture, &record->event);
		return false;
	case CAPTURE_IMAGE:
		vector_push(&capture->images, record->image);
		capture->has_scripts |= record->image.kind == CAPTURE_IMAGE_SCRIPT;
		return false;
	case CAPTURE_TASK:
		vector_push(&capture->tasks, record->task);
		return false;
	case CAPTURE_MAPPING:
		if (capture->keeps_mappings)
			vector_push(&capture->mappings, record->mapping);
		return true;
	case CAPTURE_FRAME:
		record->frame.place = 0;
		vector_push(&capture->frames, record->frame);
		return false;
	case CAPTURE_STACK:
		vector_push(&capture->roots, capture->roots.items[record->stack.parent]);
		if (!capture->keeps_only_roots)
			vector_push(&capture->stacks, record->stack);
		return false;
	case CAPTURE_FUNCTION:
		vector_push(&capture->functions, record->function);
		return false;
	case CAPTURE_PLACE:
		record->place.outer = capture->frames.items[record->place.frame].place;
		capture->frames.items[record->place.frame].place = capture->places.count;
		vector_push(&capture->places, record->place);
		return false;
	case CAPTURE_NOTE:
		vector_push(&capture->notes, record->note.text);
		return false;
	case CAPTURE_TALLY:
		vector_push(&capture->event_totals, record->tally);
		return false;
	case CAPTURE_UNSEEN:
		vector_push(&capture->unseen, record->unseen);
		return false;
	case CAPTURE_SETTING:
		vector_push(&capture->settings, record->setting);
		return false;
	case CAPTURE_END:
		capture->end = record->end;
		capture->totals.duration_ns = record->end.duration_ns;
		return false;
	case CAPTURE_SAMPLE:
		count_sample(capture, record->sample.stack, record->sample.time_ns,
			     1 + (uint64_t)record->sample.repeats);
		return true;
	case CAPTURE_TRACE:
		if (!capture->has_syscalls) {
			vector_push(&capture->measures, measure_syscall_count);
			vector_push(&capture->measures, measure_syscall_time);
		}
		capture->has_syscalls = true;
		capture->trace = record->trace;
		return false;
	case CAPTURE_EXACT:
		if (!capture->is_exact)
			vector_push(&capture->measures, record->exact.kind == CAPTURE_EXACT_CALLS ?
								measure_counted_instructions :
								measure_traced_instructions);
		capture->is_exact = true;
		capture->exact = record->exact;
		return false;
	case CAPTURE_RUN:
		vector_push(&capture->runs, record->run);
		return false;
	case CAPTURE_BRANCHES:
		capture->totals.branches += record->branches.count;
		capture->totals.duration_ns =
			MAX(capture->totals.duration_ns, record->branches.time_ns);
		return true;
	case CAPTURE_SYSCALL:
		if (record->syscall.state != CAPTURE_SYSCALL_OPEN)
			count_sample(capture, record->syscall.stack, record->syscall.time_ns, 1);
		return true;
	case CAPTURE_LOSS:
		if (record->loss.kind == CAPTURE_LOSS_THROTTLE)
			capture->totals.throttles += record->loss.count;
		else if (record->loss.kind == CAPTURE_LOSS_GAP)
			capture->totals.gaps += record->loss.count;
		else
			capture->totals.lost += record->loss.count;
		return true;
	default:
		return true;
	}
}
