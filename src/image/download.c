#include "image/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "image/image.h"

// Loaded on demand: it brings in libcurl and some thirty other libraries, which would slow every
// start of sonde.
static struct {
	typeof(debuginfod_begin) *begin;
	typeof(debuginfod_set_progressfn) *set_progressfn;
	typeof(debuginfod_find_debuginfo) *find_debuginfo;
	typeof(debuginfod_end) *end;
} library;

static atomic_bool cancelled;

static void load_library(void)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	if (!handle)
		return;
	library.begin = dlsym(handle, "debuginfod_begin");
	library.set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
	library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library.end = dlsym(handle, "debuginfod_end");
}

static int should_stop(debuginfod_client *client UNUSED, long done UNUSED, long total UNUSED)
{
	return cancelled;
}

void image_cancel_downloads(void)
{
	cancelled = true;
}

void image_allow_downloads(void)
{
	cancelled = false;
}

struct elf_file *download_debug_file(const struct build_id *id)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (!servers || !servers[0] || !id->size || cancelled)
		return NULL;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_library);
	if (!library.begin || !library.set_progressfn || !library.find_debuginfo || !library.end)
		return NULL;

	debuginfod_client *client = library.begin();
	if (!client)
		return NULL;
	library.set_progressfn(client, should_stop);
	AUTO_CLOSE int fd = library.find_debuginfo(client, id->bytes, id->size, NULL);
	library.end(client);
	if (fd == -ETIME) // a silent server would cost every other file as long a wait
		cancelled = true;
	AUTO(elf_file_cleanup) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
	return file && build_id_equal(&file->build_id, id) ? TAKE(file) : NULL;
}
