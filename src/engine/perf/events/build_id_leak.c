#include "engine/perf/events/build_id_leak.h"

#include <link.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "engine/perf/buffers/ring.h"
#include "engine/perf/events/event.h"
#include "perfabi/records.h"

extern const ElfW(Ehdr) __ehdr_start; // NOLINT(bugprone-reserved-identifier): the linker's name

static int open_observer(bool wants_build_id)
{
	struct perf_event_attr attr = event_dummy();
	attr.mmap2 = attr.mmap_data = true;
	attr.build_id = wants_build_id;
	return event_open(&attr, 0, -1);
}

// Our own first page has a build id. A copy of it is mapped as data from a file of its own, so that
// it does not mislead a profiler that is watching us.
static void map_file_with_build_id(void)
{
	size_t size = getpagesize();
	AUTO_CLOSE int fd = memfd_create("build-id-trial", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, &__ehdr_start, size) < 0)
		return;
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (page != MAP_FAILED)
		munmap(page, size);
}

static unsigned count_flagged_records(struct ring *ring)
{
	unsigned count = 0;
	ring_refresh(ring);
	for (struct span record; (record = ring_peek(ring)).size; ring_consume(ring, record.size)) {
		struct perf_event_header header = perf_record_header(record);
		count += header.type == PERF_RECORD_MMAP2 &&
			 header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
	return count;
}

// The kernel writes to the newer of two events first. Only the newer one asks for build ids, so a
// second flagged record shows the bug.
static bool run_trial(void)
{
	AUTO_CLOSE int bystander = open_observer(false);
	AUTO(ring_deinit) struct ring ring = { 0 };
	if (bystander < 0 || ring_init(&ring, bystander, getpagesize()) < 0)
		return false;
	AUTO_CLOSE int asker = open_observer(true);
	if (asker < 0 || ioctl(asker, PERF_EVENT_IOC_SET_OUTPUT, bystander) < 0)
		return false;
	map_file_with_build_id();
	return count_flagged_records(&ring) == 1;
}

bool build_ids_are_private(void)
{
	static bool has_run, is_private;
	if (!has_run)
		is_private = run_trial();
	has_run = true;
	return is_private;
}
