#include "daemon/recording.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "daemon/control.h"
#include "engine/perf/sampler.h"

// With the engine's longest pause, this keeps what a kill can lose under a second.
#define FLUSH_PERIOD_NS (500 * NS_PER_MS)

static uint64_t cgroup_id_of(const struct scope *scope)
{
	struct stat st;
	return scope->cgroup && stat(scope->cgroup, &st) == 0 ? st.st_ino : 0;
}

static struct error *start(struct recording *recording, const struct recording_setup *setup)
{
	recording->writer = capture_writer_create(recording->fd, recording->path);
	recording->recorder = recorder_create(recording->writer, "perf", setup->words);
	recording->recorder->flush_period_ns = FLUSH_PERIOD_NS;
	for (size_t i = 0; setup->settings && i < setup->settings->count; i++) {
		const struct setting *setting = &setup->settings->items[i];
		CAPTURE_WRITE(recording->writer, CAPTURE_SETTING,
			      .setting = { setting->name, setting->value });
	}
	recording->sampling = setup->sampling;
	recording->sampling.recorder = recording->recorder;
	// Nobody expects a service in the background to stop their processes, however briefly.
	recording->sampling.is_background = recording->sampling.never_stops = true;
	recording->cgroup_id = cgroup_id_of(setup->sampling.scope);
	TRY(sampler_create(&recording->sampling, &recording->engine));
	return capture_writer_flush(recording->writer);
}

struct error *recording_create(const struct recording_setup *setup, const struct store *store,
			       struct recording **ret)
{
	AUTO(recording_cleanup) struct recording *recording = xmalloc(sizeof(*recording));
	*recording = (struct recording){ .store = store, .fd = -1 };
	TRY(store_create_slice(store, &recording->path, &recording->fd));
	struct error *err = start(recording, setup);
	if (err)
		recording_discard(TAKE(recording));
	else
		*ret = TAKE(recording);
	return err;
}

void recording_destroy(struct recording *recording)
{
	if (!recording)
		return;
	engine_destroy(recording->engine);
	recorder_destroy(recording->recorder);
	if (recording->writer) {
		UNUSED int result = ftruncate(recording->fd, (off_t)recording_size(recording));
	}
	capture_writer_destroy(recording->writer);
	fd_cleanup(&recording->fd);
	free(recording->path);
	free(recording);
}

void recording_discard(struct recording *recording)
{
	store_drop_slice(recording->store, recording->path);
	recording_destroy(recording);
}

uint64_t recording_age_ns(const struct recording *recording)
{
	return recorder_now_ns(recording->recorder);
}

uint64_t recording_size(const struct recording *recording)
{
	return capture_writer_size(recording->writer);
}

bool recording_is_orphaned(const struct recording *recording)
{
	struct stat st;
	return cgroup_id_of(recording->sampling.scope) != recording->cgroup_id ||
	       (fstat(recording->fd, &st) == 0 && !st.st_nlink);
}

static void add(struct settings_file *status, const char *name, uint64_t count)
{
	settings_set_number(status, name, settings_number(status, name) + count);
}

static void add_for_cpu(struct settings_file *status, const char *format, size_t cpu,
			uint64_t count)
{
	AUTO_FREE char *name = xasprintf(format, cpu);
	add(status, name, count);
}

void recording_write_off(struct recording *recording)
{
	struct recorder *recorder = recording->recorder;
	recorder->lost += recorder->samples - recorder->flushed_samples;
	recorder->samples = recorder->flushed_samples;
}

void recording_add_counts(const struct recording *recording, struct settings_file *status)
{
	const struct recorder *recorder = recording->recorder;
	add(status, CONTROL_RECORDED_NS, recording->end.duration_ns ?: recording_age_ns(recording));
	add(status, CONTROL_SAMPLES, recorder->samples);
	add(status, CONTROL_IN_KERNEL, recorder->in_kernel);
	add(status, CONTROL_TRUNCATED, recorder->truncated);
	add(status, CONTROL_LOST, recorder->lost);
	for (size_t cpu = 0; cpu < recorder->cpus.count; cpu++) {
		const struct cpu_tally *tally = &recorder->cpus.items[cpu];
		add_for_cpu(status, CONTROL_CPU_SAMPLES, cpu, tally->samples);
		add_for_cpu(status, CONTROL_CPU_TRUNCATED, cpu, tally->truncated);
		add_for_cpu(status, CONTROL_CPU_LOST, cpu, tally->lost);
	}
}

void recording_add_notes(const struct recording *recording, struct settings_file *status)
{
	const char *note;
	for (size_t i = 0; (note = notes_get(&recording->recorder->notes, i)); i++) {
		AUTO_FREE char *name = xasprintf(CONTROL_NOTE "%zu", i);
		settings_set(status, name, note);
	}
}

void recording_stop(struct recording *recording)
{
	recording->end.duration_ns = recording_age_ns(recording);
	recording->engine->ops->stop(recording->engine, &recording->end);
}

struct error *recording_finish(struct recording *recording)
{
	engine_destroy(TAKE(recording->engine));
	return recorder_finish(recording->recorder, &recording->end);
}
