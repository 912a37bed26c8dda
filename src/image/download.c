#include "image/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "image/debug_files.h"
#include "image/job.h"

#define MAX_THREADS 32
#define MAX_TRIES 3
// After a timeout no server is asked for this long, since each file would wait as long again.
#define RETRY_DELAY_NS (600 * NS_PER_S)
// libdebuginfod checks for cancellation once a second.
#define CANCEL_TIMEOUT_NS (1500 * NS_PER_MS)

struct download {
	struct job job; // first, so that a job can be cast to its download
	struct build_id debug_id, supplement_id;
	struct downloaded result;
};

// Loaded on demand: it brings in libcurl and some thirty other libraries, which would slow every
// start of sonde.
static struct {
	typeof(debuginfod_begin) *begin;
	typeof(debuginfod_set_progressfn) *set_progressfn;
	typeof(debuginfod_find_debuginfo) *find_debuginfo;
	typeof(debuginfod_end) *end;
} library;

static struct job_pool pool = JOB_POOL_INIT(MAX_THREADS);
static atomic_bool cancelled;
static _Atomic uint64_t retry_ns;

// Runs at exit. A cancelled transfer removes its partial file. A transfer that is stuck, as in a
// DNS lookup, would crash if its libraries' destructors ran, so then they are skipped.
static void end_transfers(int status, void *context UNUSED)
{
	cancelled = true;
	if (job_pool_wait(&pool, CANCEL_TIMEOUT_NS))
		return;
	fflush(NULL);
	_exit(status);
}

static void load_library(void)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	if (!handle)
		return;
	library.begin = dlsym(handle, "debuginfod_begin");
	library.set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
	library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library.end = dlsym(handle, "debuginfod_end");
	if (!library.begin || !library.set_progressfn || !library.find_debuginfo || !library.end) {
		library.begin = NULL;
		return;
	}
	// The first client sets up libcurl. Exit handlers run in reverse, so ours comes after that.
	debuginfod_client *first = library.begin();
	if (first)
		library.end(first);
	on_exit(end_transfers, NULL);
}

static int should_stop(debuginfod_client *client UNUSED, long done UNUSED, long total UNUSED)
{
	return cancelled;
}

bool image_may_download(void)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
	return servers && servers[0] && !cancelled;
}

void image_cancel_downloads(void)
{
	cancelled = true;
}

// Returns a descriptor or a negative errno.
static int ask_servers(const struct build_id *id)
{
	if (now_ns() < retry_ns)
		return -ETIME;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_library);
	debuginfod_client *client = library.begin && !cancelled ? library.begin() : NULL;
	if (!client)
		return -ENOENT;
	library.set_progressfn(client, should_stop);
	int fd = -EEXIST; // as when two clients create the cache at once
	for (int tries = 0; fd == -EEXIST && tries < MAX_TRIES; tries++)
		fd = library.find_debuginfo(client, id->bytes, id->size, NULL);
	library.end(client);
	if (fd == -ETIME)
		retry_ns = now_ns() + RETRY_DELAY_NS;
	return fd;
}

static struct elf_file *fetch(const struct build_id *id, int *ret_failure)
{
	AUTO_CLOSE int fd = id->size ? ask_servers(id) : -ENOENT;
	if (fd < 0 && fd != -ENOENT && !cancelled)
		*ret_failure = -fd;
	AUTO(elf_file_cleanup) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
	return file && build_id_equal(&file->build_id, id) ? TAKE(file) : NULL;
}

static void run(struct job *job)
{
	struct download *download = (struct download *)job;
	struct downloaded *result = &download->result;
	result->debug = fetch(&download->debug_id, &result->failure);
	if (result->debug)
		download->supplement_id = debug_file_supplement_id(result->debug);
	result->supplement = fetch(&download->supplement_id, &result->failure);
}

static void destroy(struct job *job)
{
	struct download *download = (struct download *)job;
	elf_file_destroy(download->result.debug);
	elf_file_destroy(download->result.supplement);
	free(download);
}

struct download *download_start(struct build_id debug_id, struct build_id supplement_id)
{
	if (!image_may_download() || (!debug_id.size && !supplement_id.size))
		return NULL;
	struct download *download = xmalloc(sizeof(*download));
	*download = (struct download){ { run, destroy }, debug_id, supplement_id };
	job_start(&pool, &download->job);
	return download;
}

bool download_has_ended(const struct download *download)
{
	return job_is_done(&download->job);
}

struct downloaded download_finish(struct download *download)
{
	job_wait(&download->job);
	struct downloaded result = download->result;
	free(download);
	return result;
}

void download_abandon(struct download *download)
{
	if (download)
		job_abandon(&download->job);
}
