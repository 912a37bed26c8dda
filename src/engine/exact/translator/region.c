#include "engine/exact/translator/region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "engine/exact/translator/passthrough.h"
#include "target/procfs/memory.h"
#include "target/procfs/proc.h"

#define HUGE_PAGE MIB(2)
#define SHARING (MAP_SHARED | MAP_NORESERVE | MAP_FIXED)
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define BUFFER_TAIL (TRACE_BUFFER_SLACK + SPILL_SLOTS_SIZE)
#define SMALL_BUFFER KIB(128)
#define LARGE_BUFFER (2 * HUGE_PAGE - BUFFER_TAIL)
#define MOST_LARGE_BUFFERS 64
// Only what is touched takes memory. This has room for over 2,000 threads.
#define REGION_SIZE MIB(2560)
#define SMALLEST_REGION (CODE_CACHE_SIZE + MIB(128))

static struct error *cannot(const char *what, int64_t result)
{
	return error_create((int)-result, NULL, "cannot %s for the code cache (%m)", what);
}

// Both mappings reserve extra room, and keep the part of it that starts at a huge page boundary.
void *region_map_view(int fd, size_t size)
{
	uint8_t *room = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return NULL;
	size_t before = -(uintptr_t)room % HUGE_PAGE;
	void *view = mmap(room + before, size, PROT_READ | PROT_WRITE, SHARING, fd, 0);
	munmap(room, view == MAP_FAILED ? size + HUGE_PAGE : before);
	munmap(room + before + size, HUGE_PAGE - before);
	if (view == MAP_FAILED)
		return NULL;
	madvise(view, size, MADV_DONTDUMP);
	return view;
}

// After mlockall(), a new mapping would be locked, and so be populated or exceed the limit. A
// single page can be unlocked, and stays unlocked as it grows. `page` may be a negative errno, as
// may the result.
static int64_t grow_unlocked(struct injection *injection, int64_t page, size_t size, int flags)
{
	if (page < 0)
		return page;
	INJECT(injection, SYS_munlock, page, getpagesize());
	int64_t grown = INJECT(injection, SYS_mremap, page, getpagesize(), size, flags);
	if (grown < 0)
		INJECT(injection, SYS_munmap, page, getpagesize());
	return grown;
}

static int64_t map_in_target(struct injection *injection, int64_t fd, size_t size)
{
	size_t page_size = getpagesize(), room_size = size + HUGE_PAGE;
	int64_t room = INJECT(injection, SYS_mmap, 0, page_size, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if ((room = grow_unlocked(injection, room, room_size, MREMAP_MAYMOVE)) < 0)
		return room;
	size_t before = -(uint64_t)room % HUGE_PAGE, used = before + page_size;
	int64_t page = INJECT(injection, SYS_mmap, room + before, page_size, PROT_READ | PROT_WRITE,
			      SHARING, fd);
	INJECT(injection, SYS_munmap, room, page < 0 ? used : before);
	INJECT(injection, SYS_munmap, room + used, room_size - used);
	return grow_unlocked(injection, page, size, 0);
}

static struct error *map_file(struct shared_region *region, struct injection *injection,
			      int64_t their_fd)
{
	AUTO_FREE char *name = xasprintf("fd/%d", (int)their_fd);
	AUTO_CLOSE int fd = proc_open(injection->tracee->tid, name, O_RDWR);
	if (fd < 0)
		return cannot("share memory", fd);
	for (size_t size = REGION_SIZE;; size = MAX(size / 2, SMALLEST_REGION)) {
		void *view = ftruncate(fd, (off_t)size) < 0 ? NULL : region_map_view(fd, size);
		int64_t address = view ? reporter_share(region->runs, fd, size) : -errno;
		address = address ?: map_in_target(injection, their_fd, size);
		if (address >= 0) {
			*region = (struct shared_region){ view, address, size, region->runs };
			return NULL;
		}
		reporter_unshare(region->runs);
		if (view)
			munmap(view, size);
		if (size == SMALLEST_REGION)
			return cannot("map memory", address);
	}
}

static struct error *arrange(struct shared_region *region, struct injection *injection)
{
	// The first huge page holds only the lookup table, the rseq lock and the trap tables.
	region->layout = (struct cache_layout){ .code = region->address + HUGE_PAGE,
						.table = region->address,
						.lock = region->address + LOOKUP_TABLE_SIZE };
	region->table = (uint64_t *)region->view;
	region->lock = (uint32_t *)(region->view + LOOKUP_TABLE_SIZE);
	for (size_t i = 0; i < ARRAY_LEN(region->trap_tables); i++)
		region->trap_tables[i] = region->layout.lock + (i + 1) * TRAP_TABLE_SIZE;
	passthrough_fill_trap_table(region->view + (region->trap_tables[true] - region->address));
	region->code = region->view + HUGE_PAGE;
	region->unused = HUGE_PAGE + CODE_CACHE_SIZE;
	region->huge_end = HUGE_PAGE;
	INJECT(injection, SYS_madvise, region->address, region->size, MADV_DONTDUMP);
	INJECT(injection, SYS_madvise, region->address, region->size, MADV_DONTFORK);
	int64_t result = INJECT(injection, SYS_mprotect, region->layout.code, CODE_CACHE_SIZE,
				PROT_READ | PROT_EXEC);
	return result < 0 ? cannot("make memory executable", result) : NULL;
}

struct error *region_init(struct shared_region *region, struct tracee *tracee,
			  struct reported_runs *runs)
{
	static const char name[] = "sonde";
	struct injection injection;
	*region = (struct shared_region){ .runs = runs };
	if (!injection_begin(&injection, tracee))
		return cannot("read its memory", -EACCES);
	target_write(tracee->tid, injection.scratch, name, sizeof(name));
	int64_t fd = INJECT(&injection, SYS_memfd_create, injection.scratch, MFD_CLOEXEC);
	struct error *err = fd < 0 ? cannot("create memory", fd) : map_file(region, &injection, fd);
	if (fd >= 0)
		INJECT(&injection, SYS_close, fd);
	err = err ?: arrange(region, &injection);
	injection_end(&injection);
	return err;
}

void region_deinit(struct shared_region *region, struct tracee *tracee)
{
	struct injection injection;
	if (region->view && tracee && injection_begin(&injection, tracee)) {
		INJECT(&injection, SYS_munmap, region->address, region->size);
		injection_end(&injection);
	}
	if (region->view) {
		munmap(region->view, region->size);
		reporter_unshare(region->runs);
	}
	array_for_each(spare, region->spare)
		vector_free(spare);
}

static void make_huge(uint8_t *start, size_t size)
{
	for (uint8_t *page = start; page < start + size; page += HUGE_PAGE) {
		(void)*(volatile uint8_t *)page; // MADV_COLLAPSE needs at least one present page
		madvise(page, HUGE_PAGE, MADV_COLLAPSE);
	}
}

void region_prepare_code(struct shared_region *region, size_t size)
{
	for (; region->huge_end < size; region->huge_end += HUGE_PAGE)
		make_huge(region->code + region->huge_end, HUGE_PAGE);
}

// A program that needs a second large buffer runs long enough to gain from huge pages for the
// lookup table and the start of the cache too.
static void prepare_large_buffer(struct shared_region *region, uint64_t offset)
{
	make_huge(region->view + offset, LARGE_BUFFER + BUFFER_TAIL);
	if (++region->large_count == 2)
		make_huge(region->view, 2 * HUGE_PAGE);
}

bool region_take_buffer(struct shared_region *region, bool is_large, struct trace_buffer *ret)
{
	if (region->spare[is_large].count) {
		*ret = *vector_last(&region->spare[is_large]);
		region->spare[is_large].count--;
		return true;
	}
	size_t size = is_large ? LARGE_BUFFER : SMALL_BUFFER;
	uint64_t start =
		region->unused + -region->unused % (is_large ? HUGE_PAGE : TRACE_BUFFER_ALIGNMENT);
	uint64_t base = start + size, end = base + BUFFER_TAIL;
	if (end > region->size || (is_large && region->large_count == MOST_LARGE_BUFFERS))
		return false;
	region->unused = end;
	if (is_large)
		prepare_large_buffer(region, start);
	*ret = (struct trace_buffer){ (uint32_t *)(region->view + base), region->address + base,
				      -(int64_t)size, is_large };
	return true;
}

void region_return_buffer(struct shared_region *region, struct trace_buffer buffer)
{
	vector_push(&region->spare[buffer.is_large], buffer);
}
