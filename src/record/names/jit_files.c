#include "record/names/jit_files.h"

#include <fcntl.h>
#include <stdio.h>

#include "arch/arch.h"
#include "base/file.h"
#include "target/procfs/mapped_file.h"

// The CPU's counter is timed for at least this long, which gives its rate to about 0.01%.
#define MIN_CALIBRATION_NS NS_PER_MS
#define COUNTER_TRIES 3

// The kernel's figure counts time in suspend, so the result may be too early.
static uint64_t start_time_ns(pid_t pid)
{
	uint64_t ticks = proc_origin_of_number(proc_number(pid)).start_ticks;
	uint64_t age_ns = clock_ns(CLOCK_BOOTTIME) - ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
	uint64_t now = now_ns();
	return ticks && age_ns < now ? now - age_ns : 0;
}

void jit_files_init(struct jit_files *files, pid_t pid, uint64_t born_ns)
{
	struct proc_status status = { .inner_pid = pid, .file_uid = geteuid() };
	proc_read_status(pid, &status);
	*files = (struct jit_files){
		.pid = pid,
		.inner_pid = status.inner_pid,
		.owner = status.file_uid,
		.born_ns = born_ns ?: start_time_ns(pid),
		.tmp_fd = proc_open(pid, "root/tmp", O_PATH | O_DIRECTORY),
	};
	// With a PID from another namespace, a map in sonde's own /tmp would be another process's.
	if (files->tmp_fd < 0 && files->inner_pid == pid)
		files->tmp_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void jit_files_deinit(struct jit_files *files)
{
	fd_cleanup(&files->tmp_fd);
}

static bool has_right_owner(struct jit_files *files, int fd, struct stat *ret)
{
	if (fd < 0 || fstat(fd, ret) < 0)
		return false;
	struct proc_status status;
	if (ret->st_uid && ret->st_uid != files->owner && proc_read_status(files->pid, &status))
		files->owner = status.file_uid; // it may have changed its user since
	return ret->st_uid == files->owner || ret->st_uid == 0;
}

static bool is_stale(const struct jit_files *files, const struct stat *st)
{
	uint64_t lifetime_ns = now_ns() - files->born_ns;
	return files->born_ns && timespec_ns(st->st_mtim) + FILE_TIME_SLACK_NS + lifetime_ns <
					 clock_ns(CLOCK_REALTIME);
}

struct perf_map *jit_files_open_map(struct jit_files *files)
{
	char name[32];
	snprintf(name, sizeof(name), "perf-%d.map", files->inner_pid);
	uint64_t tried_ns = now_ns();
	AUTO_CLOSE int fd = file_open_regular(files->tmp_fd, name, O_NOFOLLOW);
	struct stat st;
	if (has_right_owner(files, fd, &st) && !is_stale(files, &st))
		return perf_map_create(take_fd(&fd), files->no_map_ns, clock_ns);
	files->no_map_ns = tried_ns;
	return NULL;
}

// An interrupt between the two readings would set them apart, so the closest of a few pairs counts.
static void read_counter(struct jitdump_clock *clock)
{
	uint64_t least_ns = UINT64_MAX;
	for (int i = 0; i < COUNTER_TRIES; i++) {
		uint64_t before_ns = now_ns(), counter = arch_read_counter(), after_ns = now_ns();
		if (after_ns - before_ns >= least_ns)
			continue;
		least_ns = after_ns - before_ns;
		clock->now_ns = before_ns + least_ns / 2;
		clock->counter = counter;
	}
}

static void read_clock(void *context, bool uses_counter, struct jitdump_clock *ret)
{
	const struct jitdump_clock *first = &((struct jit_files *)context)->first_clock;
	*ret = (struct jitdump_clock){ now_ns(), clock_ns(CLOCK_REALTIME), first->offset_ns };
	if (!uses_counter)
		return;
	do
		read_counter(ret);
	while (ret->now_ns - first->now_ns < MIN_CALIBRATION_NS);
	ret->ns_per_count = (double)(ret->now_ns - first->now_ns) /
			    (double)(ret->counter - first->counter ?: 1);
}

struct dump_search {
	struct jit_files *files;
	int fd;
};

// The file may still be empty or stale here. Its records have times that show their age.
static bool accept_dump(void *context, int file)
{
	struct dump_search *search = context;
	AUTO_CLOSE int fd = file;
	struct stat st;
	if (has_right_owner(search->files, fd, &st))
		search->fd = take_fd(&fd);
	return true;
}

struct jitdump *jit_files_open_dump(struct jit_files *files, const struct target_mapping *mapping)
{
	struct dump_search search = { files, -1 };
	mapped_file_find(files->pid, mapping, accept_dump, &search);
	if (search.fd < 0)
		return NULL;
	uint64_t own_offset_ns = proc_clock_offset_ns(getpid(), 0);
	files->first_clock.offset_ns =
		proc_clock_offset_ns(files->pid, own_offset_ns) - own_offset_ns;
	read_counter(&files->first_clock);
	return jitdump_create(search.fd, files->born_ns, read_clock, files);
}
