// mapping_observer COMMAND...: watches its mappings as perf does by default, without build ids.
// Prints how many records came, and how many of them claim to hold a build id all the same.
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define RING_SIZE (1 << 18)

int main(int argc, char **argv)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.inherit = 1,
					.mmap = 1,
					.mmap2 = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, 0, -1, PERF_FLAG_FD_CLOEXEC);
	CHECK(argc > 1 && fd >= 0);
	struct perf_event_mmap_page *ring =
		mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(ring != MAP_FAILED);
	if (fork() == 0)
		_exit(execvp(argv[1], argv + 1));
	int status, records = 0, flagged = 0;
	CHECK(wait(&status) > 0 && status == 0);
	for (size_t at = 0; at < ring->data_head;) {
		const struct perf_event_header *header =
			(void *)((char *)ring + getpagesize() + at);
		records += header->type == PERF_RECORD_MMAP2;
		flagged += header->type == PERF_RECORD_MMAP2 &&
			   header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
		at += header->size;
	}
	printf("%d %d\n", records, flagged);
	return 0;
}
