#include "profile/load/live.h"

static void sums_clear(struct live_sums *sums)
{
	vector_free(&sums->samples);
	key_map_free(&sums->numbers);
}

static void sums_add(struct live_sums *sums, const struct capture_sample *sample)
{
	struct key key = { key_pair(sample->stack, sample->task), sample->event, sample->waiting };
	uint32_t *number = key_map_put(&sums->numbers, key);
	struct capture_sample *sum = *number ? &sums->samples.items[*number - 1] : NULL;
	if (sum && sample->repeats < UINT32_MAX - sum->repeats) {
		sum->repeats += 1 + sample->repeats;
		sum->weight += sample->weight;
	} else {
		vector_push(&sums->samples, *sample);
		*number = sums->samples.count;
	}
}

static void sums_move(struct live_sums *to, struct live_sums *from)
{
	if (!to->samples.count) {
		sums_clear(to);
		*to = *from;
		*from = (struct live_sums){ 0 };
	}
	vector_for_each(sample, &from->samples)
		sums_add(to, sample);
	sums_clear(from);
}

void live_init(struct live *live)
{
	*live = (struct live){ 0 };
	capture_tables_init(&live->tables);
}

void live_deinit(struct live *live)
{
	capture_tables_deinit(&live->tables);
	sums_clear(&live->fresh);
	sums_clear(&live->arrived);
	sums_clear(&live->kept);
}

void live_add(struct live *live, const struct capture_sample *sample)
{
	struct capture_sample kept = *sample;
	if (sample->waiting ?
		    filter_clip_wait(&(struct filter){ .from_ns = live->from_ns }, 0, &kept) :
		    sample->time_ns >= live->from_ns)
		sums_add(&live->fresh, &kept);
}

#define COPY_NEW(table)                                   \
	while (tables->table.count < mirror->table.count) \
	vector_push(&tables->table, mirror->table.items[tables->table.count])

// A table only grows, except that a frame's `place` is set when its name is written.
static void copy_definitions(struct capture *tables, const struct capture *mirror)
{
	size_t known_places = tables->places.count;
	COPY_NEW(events);
	COPY_NEW(measures);
	COPY_NEW(images);
	COPY_NEW(tasks);
	COPY_NEW(frames);
	COPY_NEW(stacks);
	COPY_NEW(roots);
	COPY_NEW(functions);
	COPY_NEW(places);
	COPY_NEW(notes);
	COPY_NEW(event_totals);
	COPY_NEW(unseen);
	tables->has_scripts = mirror->has_scripts;
	for (size_t i = known_places; i < tables->places.count; i++)
		tables->frames.items[tables->places.items[i].frame].place = i;
}

void live_catch_up(struct live *live, const struct capture *mirror, uint64_t now_ns)
{
	struct capture *tables = &live->tables;
	copy_definitions(tables, mirror);
	sums_move(&live->arrived, &live->fresh);
	uint64_t end_ns = mirror->end.duration_ns ?: now_ns;
	tables->meta = mirror->meta;
	tables->end = mirror->end;
	tables->totals = (struct capture_totals){
		.lost = mirror->totals.lost - live->base.lost,
		.throttles = mirror->totals.throttles - live->base.throttles,
		.duration_ns = end_ns - MIN(live->from_ns, end_ns),
	};
}

void live_reset(struct live *live, const struct capture *mirror, uint64_t from_ns)
{
	live->from_ns = from_ns;
	live->base = mirror->totals;
	sums_clear(&live->fresh);
	sums_clear(&live->arrived);
	sums_clear(&live->kept);
}

static struct error *load_live(const struct source *source,
			       UNUSED const struct profile_request *request, struct loader *loader)
{
	struct live *live = source->context;
	char name[] = "the recording";
	struct capture tables = live->tables;
	tables.name = name;
	sums_move(&live->kept, &live->arrived);
	vector_for_each(sample, &live->kept.samples) {
		uint64_t count = 1 + (uint64_t)sample->repeats;
		tables.totals.samples += count;
		tables.totals.by_root[tables.roots.items[sample->stack]] += count;
	}
	return loader_add_samples(loader, &tables, live->kept.samples.items,
				  live->kept.samples.count);
}

struct error *live_profile(struct live *live, const struct profile_request *request,
			   struct profile **ret)
{
	static const struct source_ops ops = { load_live };
	struct profile_request own = *request;
	own.sources = (struct sources){ &(struct source){ &ops, .context = live }, 1 };
	return profile_load(&own, ret);
}
