#include "record/names/namer.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/resource_limits.h"
#include "image/kallsyms.h"
#include "record/names/places.h"

#define DOWNLOAD_POLL_NS (5 * NS_PER_MS)
#define MAX_FILES_LISTED 5

struct name_request {
	const struct binary *binary;
	uint64_t address;
	uint32_t frame;
};

typedef VECTOR(struct name_request) request_list;

typedef VECTOR(const struct binary *) binary_list;

// What the naming thread knows of a binary.
struct binary_state {
	request_list deferred; // until its download ends
	uint32_t first_deferred; // the lowest frame id among those requests
	uint64_t deferred_ns;
	bool skips_download, has_noted_damage, has_listed_failure;
};

struct namer {
	// Only the recording thread uses these.
	request_list queued;
	uint32_t last_frame;
	pthread_t thread;
	bool has_thread; // without one, the recording thread does the work

	pthread_mutex_t lock; // guards the next four
	pthread_cond_t changed;
	request_list submitted;
	uint32_t last_submitted; // frame
	bool closing;

	// The naming thread writes these.
	_Atomic uint32_t named_up_to; // frame
	_Atomic uint64_t deferring_since_ns; // or 0
	// The recording thread writes this.
	_Atomic uint32_t skips_up_to; // frame

	// Only the naming thread uses these.
	struct notes *notes;
	struct places places;
	struct kallsyms *kallsyms;
	VECTOR(struct binary_state) states; // by the binary's id
	binary_list downloading; // those with deferred requests
	binary_list failed; // those for which a server gave no answer
};

static struct binary_state *state_of(struct namer *namer, const struct binary *binary)
{
	return vector_slot(&namer->states, binary->id);
}

static bool locate_in_kernel(struct namer *namer, uint64_t address, struct location *ret)
{
	if (kallsyms_locate(namer->kallsyms, address, ret))
		return true;
	if (kallsyms_hidden(namer->kallsyms) && !limit_last_errno())
		notes_add(namer->notes,
			  "kernel code has no names: /proc/kallsyms hides its "
			  "addresses; record as root, with kernel.kptr_restrict below 2");
	return false;
}

static bool locate_in_file(struct namer *namer, const struct binary *binary, uint64_t address,
			   struct location *ret)
{
	struct binary_state *state = state_of(namer, binary);
	image_locate_now(binary->image, address, ret);
	ret->is_runtime = runtime_file_owns(binary->runtime, ret->levels[0].name);
	if (unlikely(image_download_failure(binary->image)) && !state->has_listed_failure) {
		state->has_listed_failure = true;
		vector_push(&namer->failed, binary);
	}
	const char *damage = image_damage(binary->image, address);
	bool overwritten = image_overwritten(binary->image);
	if (likely(!damage && !overwritten) || state->has_noted_damage)
		return !overwritten;
	state->has_noted_damage = true;
	if (overwritten)
		notes_add_file(namer->notes,
			       "%s was overwritten while in use, so some of its code has no names; "
			       "replace files by renaming, not by writing into them",
			       binary->path);
	else if (!binary->warning)
		notes_add_file(namer->notes,
			       "%s is malformed in its %s, so names or callers may be missing; "
			       "rebuild or reinstall it",
			       binary->path, damage);
	return !overwritten;
}

// Nearby addresses share a compilation unit, and their records compress better, so sort first.
static int compare_requests(const void *left, const void *right)
{
	const struct name_request *a = left, *b = right;
	return COMPARE(a->binary->id, b->binary->id) ?: COMPARE(a->address, b->address);
}

static void name_all(struct namer *namer, request_list *requests)
{
	vector_sort(requests, compare_requests);
	vector_for_each(request, requests) {
		const struct binary *binary = request->binary;
		struct location location;
		if (binary->image ? locate_in_file(namer, binary, request->address, &location) :
				    locate_in_kernel(namer, request->address, &location))
			places_write(&namer->places, request->frame, binary->id, &location);
	}
	vector_free(requests);
}

// The caller frees the text.
static char *list_files(const binary_list *binaries)
{
	struct buffer text = { 0 };
	for (size_t i = 0; i < MIN(binaries->count, MAX_FILES_LISTED); i++)
		buffer_printf(&text, "%s%s", i ? ", " : "", base_name(binaries->items[i]->path));
	if (binaries->count > MAX_FILES_LISTED)
		buffer_printf(&text, " and %zu more", binaries->count - MAX_FILES_LISTED);
	return buffer_text(&text);
}

static void note_skipped(struct namer *namer, const binary_list *skipped)
{
	if (!skipped->count)
		return;
	AUTO_FREE char *files = list_files(skipped);
	notes_add(namer->notes,
		  "lines and some names are missing for %s, since debuginfod had not delivered in "
		  "time; run again with " DOWNLOAD_WAIT_VARIABLE "=300 to wait up to 300 s",
		  files);
}

static void note_failed(struct namer *namer)
{
	if (!namer->failed.count)
		return;
	AUTO_FREE char *files = list_files(&namer->failed);
	notes_add(namer->notes,
		  "lines and some names are missing for %s, since debuginfod failed: %s; "
		  "check DEBUGINFOD_URLS, and run again",
		  files, strerrordesc_np(image_download_failure(namer->failed.items[0]->image)));
}

// Starts the binary's download. Returns whether the request has to wait for it.
static bool defer(struct namer *namer, const struct name_request *request)
{
	const struct binary *binary = request->binary;
	struct binary_state *state = state_of(namer, binary);
	if (!binary->image || state->skips_download || !image_is_downloading(binary->image))
		return false;
	if (!state->deferred.count) {
		state->first_deferred = request->frame;
		state->deferred_ns = now_ns();
		vector_push(&namer->downloading, binary);
	}
	vector_push(&state->deferred, *request);
	return true;
}

// Moves to `ready` the requests that need wait no longer.
static void resume_deferred(struct namer *namer, request_list *ready)
{
	binary_list skipped = { 0 };
	uint32_t skips_up_to = namer->skips_up_to;
	vector_for_each(binary, &namer->downloading) {
		struct binary_state *state = state_of(namer, *binary);
		if (image_is_downloading((*binary)->image)) {
			if (state->first_deferred > skips_up_to)
				continue;
			state->skips_download = true;
			vector_push(&skipped, *binary);
		}
		vector_for_each(request, &state->deferred)
			vector_push(ready, *request);
		vector_free(&state->deferred);
	}
	vector_keep_if(binary, &namer->downloading, state_of(namer, *binary)->deferred.count);
	note_skipped(namer, &skipped);
	vector_free(&skipped);
}

// Takes ownership of `requests`, which are in order of their frames. The last is `last_frame`.
static void process_requests(struct namer *namer, request_list *requests, uint32_t last_frame)
{
	vector_keep_if(request, requests, !defer(namer, request));
	resume_deferred(namer, requests);
	// Binaries are listed in the order in which they began to wait.
	const struct binary_state *oldest =
		namer->downloading.count ? state_of(namer, namer->downloading.items[0]) : NULL;
	uint32_t named_up_to = oldest ? oldest->first_deferred - 1 : last_frame;
	namer->deferring_since_ns = oldest ? oldest->deferred_ns : 0;
	name_all(namer, requests);
	namer->named_up_to = named_up_to;
}

static void *work(void *context)
{
	struct namer *namer = context;
	pthread_mutex_lock(&namer->lock);
	while (namer->submitted.count || namer->downloading.count || !namer->closing) {
		struct timespec next_poll = timespec_of(now_ns() + DOWNLOAD_POLL_NS);
		if (!namer->submitted.count && namer->downloading.count)
			pthread_cond_clockwait(&namer->changed, &namer->lock, CLOCK_MONOTONIC,
					       &next_poll);
		else if (!namer->submitted.count)
			pthread_cond_wait(&namer->changed, &namer->lock);
		request_list taken = namer->submitted;
		uint32_t last_frame = namer->last_submitted;
		namer->submitted = (request_list){ 0 };
		pthread_mutex_unlock(&namer->lock);
		process_requests(namer, &taken, last_frame);
		pthread_mutex_lock(&namer->lock);
		pthread_cond_broadcast(&namer->changed);
	}
	pthread_mutex_unlock(&namer->lock);
	return NULL;
}

struct namer *namer_create(struct notes *notes)
{
	struct namer *namer = xmalloc(sizeof(*namer));
	*namer = (struct namer){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.notes = notes,
		.places.writer = notes->writer,
		.kallsyms = kallsyms_create("/proc/kallsyms"),
	};
	alloc_grow_heaps_in_large_steps(); // libdw makes many small allocations
	namer->has_thread = pthread_create(&namer->thread, NULL, work, namer) == 0;
	return namer;
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	namer_skip_downloads(namer);
	pthread_mutex_lock(&namer->lock);
	namer->closing = true;
	pthread_cond_broadcast(&namer->changed);
	pthread_mutex_unlock(&namer->lock);
	if (namer->has_thread)
		pthread_join(namer->thread, NULL);
	note_failed(namer);
	vector_free(&namer->queued);
	places_deinit(&namer->places);
	kallsyms_destroy(namer->kallsyms);
	vector_free(&namer->states);
	vector_free(&namer->downloading);
	vector_free(&namer->failed);
	free(namer);
}

void namer_add(struct namer *namer, uint32_t frame, const struct binary *binary, uint64_t address)
{
	if (!binary->image && binary->kind != CAPTURE_IMAGE_KERNEL)
		return;
	vector_push(&namer->queued, (struct name_request){ binary, address, frame });
	namer->last_frame = frame;
}

void namer_submit(struct namer *namer)
{
	if (!namer->has_thread)
		return process_requests(namer, &namer->queued, namer->last_frame);
	if (!namer->queued.count)
		return;
	pthread_mutex_lock(&namer->lock);
	vector_for_each(request, &namer->queued)
		vector_push(&namer->submitted, *request);
	namer->last_submitted = namer->last_frame;
	pthread_mutex_unlock(&namer->lock);
	pthread_cond_broadcast(&namer->changed);
	namer->queued.count = 0;
}

bool namer_wait(struct namer *namer, uint64_t timeout_ns)
{
	struct timespec deadline = timespec_of(now_ns() + timeout_ns);
	namer_submit(namer);
	SCOPED_LOCK(&namer->lock);
	int code = 0;
	while (!namer_has_named(namer, namer->last_frame) && !code)
		code = pthread_cond_clockwait(&namer->changed, &namer->lock, CLOCK_MONOTONIC,
					      &deadline);
	return !code;
}

uint32_t namer_last_frame(const struct namer *namer)
{
	return namer->last_frame;
}

bool namer_has_named(const struct namer *namer, uint32_t frame)
{
	return frame <= namer->named_up_to;
}

uint32_t namer_max_unnamed(const struct namer *namer)
{
	return namer->last_frame - namer->named_up_to;
}

uint64_t namer_download_wait_ns(const struct namer *namer)
{
	uint64_t since_ns = namer->deferring_since_ns;
	return since_ns ? now_ns() - since_ns + 1 : 0;
}

void namer_skip_downloads(struct namer *namer)
{
	namer->skips_up_to = namer->last_frame;
	namer_submit(namer);
}
