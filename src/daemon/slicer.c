#include "daemon/slicer.h"

#include <inttypes.h>
#include <malloc.h>
#include <sys/statvfs.h>

#include "base/moment.h"
#include "daemon/status.h"

// The size limit is kept by dropping whole slices, so each may take only this part of it.
#define SLICES_IN_MAX_SIZE 8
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
	if (!slicer->stall_cause)
		slicer->stalled_ns = clock_ns(CLOCK_REALTIME);
	if (!slicer->stall_cause || slicer->stall_cause->code != err->code)
		slicer_log(slicer, "paused until %s: %s",
			   is_full(err) ? "there is room" : "this is fixed", err->cause);
	error_destroy(slicer->stall_cause);
	slicer->stall_cause = err;
}

// Returns the slice that was the current one.
static struct active_slice *swap_slice(struct slicer *slicer, struct active_slice *next)
{
	struct active_slice *previous = slicer->slice;
	slicer->slice = next;
	slicer->loop->recording = next ? &next->recording : NULL;
	return previous;
}

static struct error *begin_slice(struct slicer *slicer)
{
	struct active_slice *slice;
	TRY(active_slice_create(slicer->setup, &slicer->store, &slice));
	swap_slice(slicer, slice);
	struct recorder *recorder = slice->recording.recorder;
	settings_set(&slicer->status, DAEMON_RATES, buffer_text(&recorder->rates));
	settings_set_number(&slicer->status, DAEMON_RING_SIZE, slice->recording.engine->ring_size);
	if (slicer->stall_cause) {
		notes_add(&recorder->notes, "nothing was recorded from %s to %s: %s",
			  moment_text(slicer->stalled_ns).text,
			  moment_text(clock_ns(CLOCK_REALTIME)).text,
			  is_full(slicer->stall_cause) ? "the disk was full" :
							 slicer->stall_cause->cause);
		slicer_log(slicer, "resumed");
		error_destroy(TAKE(slicer->stall_cause));
	}
	return NULL;
}

static void log_notes(struct slicer *slicer, struct recorder *recorder)
{
	const char *note;
	for (size_t i = 0; (note = notes_get(&recorder->notes, i)); i++) {
		if (!string_set_find(&slicer->logged_notes, note))
			slicer_log(slicer, "%s", string_set_intern(&slicer->logged_notes, note));
	}
}

// Logs a slice that has ended, adds its counts to the status, and destroys it.
static void retire(struct slicer *slicer, struct active_slice *slice)
{
	struct recorder *recorder = slice->recording.recorder;
	log_notes(slicer, recorder);
	// Notes may name any file that ever ran, so only this slice's are kept to avoid repeats.
	string_set_free(&slicer->logged_notes);
	const char *note;
	for (size_t i = 0; (note = notes_get(&recorder->notes, i)); i++)
		string_set_add(&slicer->logged_notes, note);
	if (slicer->setup->logs_slices)
		slicer_log(slicer, "a slice ends with %" PRIu64 " samples in %" PRIu64 " bytes",
			   recorder->samples, capture_writer_size(recorder->writer));
	active_slice_add_counts(slice, &slicer->status);
	active_slice_destroy(slice);
	malloc_trim(0);
}

void slicer_write_failed(struct slicer *slicer, struct error *err)
{
	stall(slicer, err);
	// The samples that did not reach the file count as lost.
	struct recorder *recorder = slicer->slice->recording.recorder;
	recorder->lost += recorder->samples - recorder->flushed_samples;
	recorder->samples = recorder->flushed_samples;
	retire(slicer, swap_slice(slicer, NULL));
}

static void enforce_max_size(struct slicer *slicer)
{
	uint64_t limit = slicer->setup->max_size;
	size_t dropped = store_trim(&slicer->store, limit - limit / SLICES_IN_MAX_SIZE);
	if (dropped)
		slicer_log(slicer,
			   "dropped the oldest %zu of the slices, to stay within %" PRIu64 " bytes",
			   dropped, limit);
	if (dropped && slicer->slice)
		notes_add(&slicer->slice->recording.recorder->notes,
			  "the session's oldest samples were dropped, to keep it within its size");
}

// The next slice, if there is one, is recorded while the last frames of `ended` are named. Only a
// debuginfod server can make that take long, and a late download still serves the next slice.
static struct error *complete(struct slicer *slicer, struct active_slice *ended)
{
	struct recorder *recorder = ended->recording.recorder;
	uint64_t deadline_ns = now_ns() + (slicer->loop->is_done ? 0 : recorder->download_wait_ns);
	while (!recorder_wait_for_names(recorder, 20 * NS_PER_MS)) {
		if (now_ns() >= deadline_ns)
			recorder_skip_downloads(recorder);
		if (slicer->slice)
			error_destroy(run_loop_step(slicer->loop, &(bool){ false }));
	}
	struct error *err = active_slice_finish(ended);
	if (err)
		slicer_log(slicer, "a slice is cut short: %s", err->cause);
	retire(slicer, ended);
	enforce_max_size(slicer);
	return err;
}

// The new slice starts first, so that no moment goes unsampled. They overlap for microseconds.
struct error *slicer_rotate(struct slicer *slicer)
{
	bool goes_on = !slicer->is_paused && !slicer->loop->is_done;
	struct active_slice *ended = swap_slice(slicer, NULL);
	AUTO(error_cleanup)
	struct error *no_overlap = goes_on && ended ? begin_slice(slicer) : NULL;
	if (ended)
		active_slice_stop(ended);
	// Two slices at once may need more counters or locked memory than there are. Then the old
	// one is completed first, and the new one is tried again.
	struct error *err = ended && no_overlap ? complete(slicer, TAKE(ended)) : NULL;
	struct error *refusal = goes_on && !slicer->slice ? begin_slice(slicer) : NULL;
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
	const struct recording *recording = &slicer->slice->recording;
	uint64_t age_ns = recorder_now_ns(recording->recorder);
	return age_ns >= slicer->setup->slice_ns ||
	       capture_writer_size(recording->writer) >=
		       slicer->setup->max_size / SLICES_IN_MAX_SIZE ||
	       (age_ns >= SHORTEST_SLICE_FOR_MEMORY_NS &&
		KIB(proc_status_number(getpid(), "\nRssAnon:", 0)) > MOST_MEMORY) ||
	       active_slice_is_orphaned(slicer->slice);
}

void slicer_tick(struct slicer *slicer)
{
	if (now_ns() - slicer->checked_ns < CHECK_PERIOD_NS)
		return;
	if (store_is_gone(&slicer->store)) {
		slicer_log(slicer, "%s has been removed", slicer->store.dir);
		slicer->loop->is_done = true;
		return;
	}
	if (slicer->slice)
		log_notes(slicer, slicer->slice->recording.recorder);
	const struct error *cause = slicer->stall_cause;
	bool may_resume = cause && (!is_full(cause) || has_room(slicer));
	if (may_resume || (slicer->slice && slice_is_over(slicer)))
		error_destroy(slicer_rotate(slicer));
	slicer->checked_ns = now_ns();
}

void slicer_describe(const struct slicer *slicer, struct settings_file *status)
{
	bool is_stalled = slicer->stall_cause && !slicer->is_paused;
	settings_merge(status, &slicer->status);
	settings_set(status, DAEMON_STATE,
		     slicer->slice ? DAEMON_RECORDING :
		     is_stalled	   ? DAEMON_STALLED :
				     DAEMON_PAUSED);
	settings_set(status, DAEMON_STALL_CAUSE, is_stalled ? slicer->stall_cause->cause : NULL);
	if (!slicer->slice)
		return;
	active_slice_add_counts(slicer->slice, status);
	const char *note;
	for (size_t i = 0; (note = notes_get(&slicer->slice->recording.recorder->notes, i)); i++) {
		AUTO_FREE char *name = xasprintf(DAEMON_NOTE "%zu", i);
		settings_set(status, name, note);
	}
}

struct error *slicer_start(struct slicer *slicer)
{
	const struct daemon_setup *setup = slicer->setup;
	slicer->loop->idle_ms = CHECK_PERIOD_NS / NS_PER_MS;
	TRY(store_init(&slicer->store, setup->dir));
	if (setup->settings)
		settings_merge(&slicer->status, setup->settings);
	settings_set_number(&slicer->status, DAEMON_PID, getpid());
	settings_set_number(&slicer->status, DAEMON_STARTED_NS, clock_ns(CLOCK_REALTIME));
	settings_set_number(&slicer->status, DAEMON_MAX_SIZE, setup->max_size);
	settings_set(&slicer->status, DAEMON_SCOPE, setup->scope.cgroup);
	// A daemon that is to start paused begins a slice too, to prove that it can record.
	TRY(begin_slice(slicer));
	if (slicer->is_paused)
		active_slice_discard(swap_slice(slicer, NULL));
	if (slicer->store.was_abandoned)
		slicer_log(slicer, "the last daemon did not stop cleanly; its slices stay");
	return NULL;
}

void slicer_deinit(struct slicer *slicer)
{
	if (slicer->slice)
		active_slice_discard(slicer->slice);
	error_destroy(slicer->stall_cause);
	settings_free(&slicer->status);
	string_set_free(&slicer->logged_notes);
	store_deinit(&slicer->store);
}
