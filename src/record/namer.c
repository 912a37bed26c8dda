#include "record/namer.h"

#include "base/clock.h"
#include "base/shortage.h"
#include "image/kallsyms.h"
#include "record/places.h"

struct request {
	const struct binary *binary;
	uint64_t address;
	uint32_t frame;
};

typedef VECTOR(struct request) request_list;

struct namer {
	request_list gathered; // the recording thread's
	pthread_t thread;
	bool has_thread; // without one, the recording thread does the work

	pthread_mutex_t lock; // guards the next four
	pthread_cond_t changed;
	request_list submitted;
	bool busy, closing;

	// The naming thread's.
	struct notes *notes;
	struct places places;
	struct kallsyms *kallsyms;
	struct id_map noted; // the binaries whose trouble has been told, by id
};

static bool locate_in_kernel(struct namer *namer, uint64_t address, struct location *ret)
{
	if (kallsyms_locate(namer->kallsyms, address, ret))
		return true;
	if (kallsyms_hidden(namer->kallsyms) && !shortage_met())
		notes_add(namer->notes,
			  "kernel code has no names: /proc/kallsyms hides its "
			  "addresses; record as root, with kernel.kptr_restrict below 2");
	return false;
}

static bool locate_in_file(struct namer *namer, const struct binary *binary, uint64_t address,
			   struct location *ret)
{
	image_locate(binary->image, address, ret);
	const char *damage = image_damage(binary->image, address);
	bool overwritten = image_overwritten(binary->image);
	if (likely(!damage && !overwritten) || (*id_map_put(&namer->noted, binary->id))++)
		return !overwritten;
	if (overwritten)
		notes_add_file(namer->notes,
			       "%s was overwritten while in use, so some of its code has no names; "
			       "replace files by renaming, not by writing into them",
			       binary->path);
	else if (!binary->trouble)
		notes_add_file(namer->notes,
			       "%s is malformed in its %s, so names or callers may be missing; "
			       "rebuild or reinstall it",
			       binary->path, damage);
	return !overwritten;
}

// Neighbours share their compilation unit and their records compress better, so sort first.
static int compare_requests(const void *left, const void *right)
{
	const struct request *a = left, *b = right;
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

static void *work(void *context)
{
	struct namer *namer = context;
	pthread_mutex_lock(&namer->lock);
	while (namer->submitted.count || !namer->closing) {
		if (!namer->submitted.count) {
			pthread_cond_wait(&namer->changed, &namer->lock);
			continue;
		}
		request_list taken = namer->submitted;
		namer->submitted = (request_list){ 0 };
		namer->busy = true;
		pthread_mutex_unlock(&namer->lock);
		name_all(namer, &taken);
		pthread_mutex_lock(&namer->lock);
		namer->busy = false;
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
	namer->has_thread = pthread_create(&namer->thread, NULL, work, namer) == 0;
	return namer;
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	namer_submit(namer);
	pthread_mutex_lock(&namer->lock);
	namer->closing = true;
	pthread_cond_broadcast(&namer->changed);
	pthread_mutex_unlock(&namer->lock);
	if (namer->has_thread)
		pthread_join(namer->thread, NULL);
	vector_free(&namer->gathered);
	places_deinit(&namer->places);
	kallsyms_destroy(namer->kallsyms);
	id_map_free(&namer->noted);
	free(namer);
}

void namer_add(struct namer *namer, uint32_t frame, const struct binary *binary, uint64_t address)
{
	if (binary->image || binary->kind == CAPTURE_IMAGE_KERNEL)
		vector_push(&namer->gathered, (struct request){ binary, address, frame });
}

void namer_name_now(struct namer *namer)
{
	if (namer->gathered.count)
		name_all(namer, &namer->gathered);
}

void namer_submit(struct namer *namer)
{
	if (!namer->has_thread)
		namer_name_now(namer);
	if (!namer->gathered.count)
		return;
	pthread_mutex_lock(&namer->lock);
	vector_for_each(request, &namer->gathered)
		vector_push(&namer->submitted, *request);
	pthread_mutex_unlock(&namer->lock);
	pthread_cond_broadcast(&namer->changed);
	namer->gathered.count = 0;
}

bool namer_wait(struct namer *namer, uint64_t timeout_ns)
{
	struct timespec deadline = timespec_of(now_ns() + timeout_ns);
	namer_submit(namer);
	pthread_mutex_lock(&namer->lock);
	int code = 0;
	while ((namer->busy || namer->submitted.count) && !code)
		code = pthread_cond_clockwait(&namer->changed, &namer->lock, CLOCK_MONOTONIC,
					      &deadline);
	pthread_mutex_unlock(&namer->lock);
	return !code;
}
