#include "target/procfs/orphans.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "target/procfs/cgroup.h"
#include "target/procfs/family.h"

struct orphans {
	int fd; // owned; the event, which hangs up when the last task that has it ends
	void *page; // without this mapping it would hang up at once
	uint64_t start_ticks; // the command's
};

struct orphans *orphans_create(pid_t command)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.inherit = true,
		.exclude_kernel = true,
	};
	// An inherited event can be mapped only if it is bound to a CPU. Any will do.
	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, command, sched_getcpu(), -1,
					 PERF_FLAG_FD_CLOEXEC);
	void *page = fd < 0 ? MAP_FAILED : mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return NULL;
	struct orphans *orphans = xmalloc(sizeof(*orphans));
	*orphans = (struct orphans){ take_fd(&fd), page,
				     proc_origin_of_number(proc_number(command)).start_ticks };
	return orphans;
}

void orphans_destroy(struct orphans *orphans)
{
	if (!orphans)
		return;
	munmap(orphans->page, getpagesize());
	close(orphans->fd);
	free(orphans);
}

bool orphans_exist(const struct orphans *orphans)
{
	struct pollfd event = { orphans->fd, POLLIN };
	return poll(&event, 1, 0) >= 0 && !(event.revents & POLLHUP);
}

// An orphan is adopted by init, or by an ancestor that is a subreaper. Our own parent is left out,
// since its children are far more likely to be the rest of our pipeline.
static struct id_list find_adopters(void)
{
	struct id_list numbers = { 0 };
	vector_push(&numbers, proc_number(1));
	pid_t number = proc_origin_of_number(proc_number(getpid())).parent;
	while ((number = proc_origin_of_number(number).parent) && !id_list_holds(&numbers, number))
		vector_push(&numbers, number);
	return numbers;
}

struct id_list orphans_guess(const struct orphans *orphans)
{
	AUTO(id_list_free) struct id_list adopters = find_adopters();
	AUTO(id_list_free) struct id_list numbers = proc_all_numbers();
	struct id_list found = { 0 };
	vector_for_each(number, &numbers) {
		struct proc_origin origin = proc_origin_of_number(*number);
		if (origin.start_ticks < orphans->start_ticks ||
		    !id_list_holds(&adopters, origin.parent) || id_list_holds(&adopters, *number))
			continue;
		pid_t pid = proc_pid_of_number(*number);
		if (pid && pid != getpid() && pid != getppid() && cgroup_is_ours(pid) &&
		    !proc_has_ended(pid))
			vector_push(&found, pid);
	}
	family_add_descendants(&found);
	return found;
}
