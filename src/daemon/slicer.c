#include "daemon/slicer.h"

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/moment.h"

// The cap is kept by dropping whole slices, so each may take only this part of it.
#define SLICES_IN_CAP 8
#define CHECK_PERIOD_NS (500 * NS_PER_MS)
#define ROOM_TO_RESUME KIB(256)
// Past this, a slice ends early, unless it is so young that the next would only do the same.
#define MOST_MEMORY MIB(48)
#define SHORTEST_SLICE_FOR_MEMORY_NS (10 * NS_PER_S)

void slicer_log(const struct slicer *slicer, const char *format, ...)
{
	AUTO_FREE char *line = FORMATTED(format);
	store_log(&slicer->store, slicer->setup->log, "%s %s",
		  moment_text(clock_ns(CLOCK_REALTIME)).text, line);
	if (slicer->setup->echo)
		slicer->setup->echo(line);
}

static bool is_full(const struct error *err)
{
	return err->code == ENOSPC || err->code == EDQUOT;
}

// Takes the error.
static void stall(struct slicer *slicer, struct error *err)
{
	if (!slicer->trouble)
		slicer->stalled_ns = clock_ns(CLOCK_REALTIME);
	if (!slicer->trouble || slicer->trouble->code != err->code)
		slicer_log(slicer, "paused until %s: %s",
			   is_full(err) ? "there is room" : "this is mended", err->cause);
	error_destroy(slicer->trouble);
	slicer->trouble = err;
}

static struct error *begin_slice(struct slicer *slicer)
{
	const struct daemon_setup *setup = slicer->setup;
	struct recording *recording;
	TRY(recording_create(&setup->recording, &slicer->store, &recording));
	slicer->recording = recording;
	struct recorder *recorder = recording->recorder;
	settings_set(&slicer->status, CONTROL_RATES, buffer_text(&recorder->rates));
	settings_set_number(&slicer->status, CONTROL_RING_SIZE, recording->engine->ring_size);
	if (slicer->trouble) {
		notes_add(&recorder->notes, "nothing was recorded from %s to %s: %s",
			  moment_text(slicer->stalled_ns).text,
			  moment_text(clock_ns(CLOCK_REALTIME)).text,
			  is_full(slicer->trouble) ? "the disk was full" : slicer->trouble->cause);
		slicer_log(slicer, "resumed");
		error_destroy(TAKE(slicer->trouble));
	}
	return NULL;
}

static void log_notes(struct slicer *slicer, struct recording *recording)
{
	const char *note;
	for (size_t i = 0; (note = notes_get(&recording->recorder->notes, i)); i++) {
		if (!string_set_find(&slicer->notes, note))
			slicer_log(slicer, "%s", string_set_intern(&slicer->notes, note));
	}
}

static void retire(struct slicer *slicer, struct recording *recording)
{
	log_notes(slicer, recording);
	// Notes may name any file that ever ran, so those that came before are forgotten.
	string_set_free(&slicer->notes);
	const char *note;
	for (size_t i = 0; (note = notes_get(&recording->recorder->notes, i)); i++)
		string_set_add(&slicer->notes, note);
	if (slicer->setup->logs_slices)
		slicer_log(slicer, "a slice ends with %" PRIu64 " samples in %" PRIu64 " bytes",
			   recording->recorder->samples, recording_size(recording));
	recording_add_counts(recording, &slicer->status);
	recording_destroy(recording);
	malloc_trim(0);
}

// Waits for a moment, or for `wake_fd`, and returns whether that is readable.
static bool pump(struct slicer *slicer, int wake_fd)
{
	struct recording *recording = slicer->recording;
	if (!recording)
		return poll(&(struct pollfd){ wake_fd, POLLIN }, 1, CHECK_PERIOD_NS / NS_PER_MS) >
		       0;
	bool woken = recording->engine->ops->pump(recording->engine, wake_fd);
	struct error *err = recorder_tick(recording->recorder);
	if (err) {
		stall(slicer, err);
		recording_write_off(recording);
		retire(slicer, TAKE(slicer->recording));
	}
	return woken;
}

static void keep_to_cap(struct slicer *slicer)
{
	uint64_t cap = slicer->setup->max_size;
	size_t dropped = store_trim(&slicer->store, cap - cap / SLICES_IN_CAP);
	if (dropped)
		slicer_log(slicer,
			   "dropped the oldest %zu of the slices, to stay within %" PRIu64 " bytes",
			   dropped, cap);
	if (dropped && slicer->recording)
		notes_add(&slicer->recording->recorder->notes,
			  "the session's oldest samples were dropped, to keep it within its size");
}

// The next slice, if there is one, goes on while this one's last frames are named. Only a
// debuginfod server can make that take long, and what it sends too late serves the next slice.
static struct error *complete(struct slicer *slicer, struct recording *ended)
{
	uint64_t deadline_ns =
		now_ns() + (slicer->is_ending ? 0 : ended->recorder->download_wait_ns);
	while (!recorder_wait_for_names(ended->recorder, 20 * NS_PER_MS)) {
		if (now_ns() >= deadline_ns)
			recorder_skip_downloads(ended->recorder);
		if (slicer->recording)
			pump(slicer, -1);
	}
	struct error *err = recording_finish(ended);
	if (err)
		slicer_log(slicer, "a slice is cut short: %s", err->cause);
	retire(slicer, ended);
	keep_to_cap(slicer);
	return err;
}

// The new slice starts first, so that no moment goes unsampled. They overlap for microseconds.
struct error *slicer_turn(struct slicer *slicer)
{
	bool goes_on = !slicer->is_paused && !slicer->is_ending;
	struct recording *ended = TAKE(slicer->recording);
	AUTO(error_cleanup) struct error *crowded = goes_on && ended ? begin_slice(slicer) : NULL;
	if (ended)
		recording_stop(ended);
	// Two slices may need more counters or locked memory than there are.
	struct error *err = ended && crowded ? complete(slicer, TAKE(ended)) : NULL;
	struct error *refusal = goes_on && !slicer->recording ? begin_slice(slicer) : NULL;
	if (refusal)
		stall(slicer, refusal);
	return ended ? complete(slicer, ended) : err;
}

static bool has_room(const struct slicer *slicer)
{
	struct statvfs fs;
	return fstatvfs(slicer->store.samples_fd, &fs) < 0 ||
	       fs.f_bavail * fs.f_frsize >= MIN(ROOM_TO_RESUME, fs.f_blocks * fs.f_frsize / 4);
}

static bool slice_is_over(const struct slicer *slicer)
{
	const struct recording *recording = slicer->recording;
	uint64_t age_ns = recording_age_ns(recording);
	return age_ns >= slicer->setup->slice_ns ||
	       recording_size(recording) >= slicer->setup->max_size / SLICES_IN_CAP ||
	       (age_ns >= SHORTEST_SLICE_FOR_MEMORY_NS &&
		KIB(proc_status_number(getpid(), "\nRssAnon:", 0)) > MOST_MEMORY) ||
	       recording_is_orphaned(recording);
}

static void check(struct slicer *slicer)
{
	if (store_is_gone(&slicer->store)) {
		slicer_log(slicer, "%s has been removed", slicer->store.dir);
		slicer->is_ending = true;
	}
	if (slicer->recording)
		log_notes(slicer, slicer->recording);
	bool may_resume = slicer->trouble && (!is_full(slicer->trouble) || has_room(slicer));
	if (slicer->is_ending || may_resume || (slicer->recording && slice_is_over(slicer)))
		error_destroy(slicer_turn(slicer));
}

bool slicer_pump(struct slicer *slicer, int wake_fd)
{
	bool woken = pump(slicer, wake_fd);
	if (now_ns() - slicer->checked_ns >= CHECK_PERIOD_NS) {
		check(slicer);
		slicer->checked_ns = now_ns();
	}
	return woken;
}

void slicer_describe(const struct slicer *slicer, struct settings_file *status)
{
	bool is_stalled = slicer->trouble && !slicer->is_paused;
	settings_merge(status, &slicer->status);
	settings_set(status, CONTROL_STATE,
		     slicer->recording ? CONTROL_RECORDING :
		     is_stalled	       ? CONTROL_STALLED :
					 CONTROL_PAUSED);
	settings_set(status, CONTROL_TROUBLE, is_stalled ? slicer->trouble->cause : NULL);
	if (slicer->recording) {
		recording_add_counts(slicer->recording, status);
		recording_add_notes(slicer->recording, status);
	}
}

struct error *slicer_init(struct slicer *slicer, const struct daemon_setup *setup)
{
	const char *cgroup = setup->recording.sampling.scope->cgroup;
	*slicer = (struct slicer){ setup, STORE_INIT, setup->starts_paused };
	TRY(store_init(&slicer->store, setup->dir));
	if (setup->recording.settings)
		settings_merge(&slicer->status, setup->recording.settings);
	settings_set_number(&slicer->status, CONTROL_PID, getpid());
	settings_set_number(&slicer->status, CONTROL_STARTED_NS, clock_ns(CLOCK_REALTIME));
	settings_set_number(&slicer->status, CONTROL_MAX_SIZE, setup->max_size);
	settings_set(&slicer->status, CONTROL_SCOPE, cgroup);
	// Even one that is to start paused shows now that it can record.
	TRY(begin_slice(slicer));
	if (slicer->is_paused)
		recording_discard(TAKE(slicer->recording));
	if (slicer->store.was_abandoned)
		slicer_log(slicer, "the last daemon did not stop cleanly; its slices stay");
	return NULL;
}

void slicer_deinit(struct slicer *slicer)
{
	if (slicer->recording)
		recording_discard(slicer->recording);
	error_destroy(slicer->trouble);
	settings_free(&slicer->status);
	string_set_free(&slicer->notes);
	store_deinit(&slicer->store);
}
