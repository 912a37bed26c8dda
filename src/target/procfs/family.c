#include "target/procfs/family.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/string_set.h"

// With more threads than this, it is quicker to read the parent of every process.
#define MOST_THREADS_LISTED 256
#define SLOW_READ_NS (200 * NS_PER_US)
#define MOST_NAMES 4
#define MOST_IDS_OF_NAME 3

DEFINE_MAP(children_map, struct id_list)

struct family_search {
	struct id_list *family;
	struct id_map seen;
	bool has_scanned;
	struct children_map children; // of every process, by their numbers in /proc
};

static void add_child(struct family_search *search, pid_t number)
{
	pid_t child = proc_pid_of_number(number);
	if (child && !(*id_map_put(&search->seen, child))++ && !proc_has_ended(child))
		vector_push(search->family, child);
}

// Reads the `children` file of each thread. Returns false if a scan of /proc is needed instead, as
// without CONFIG_PROC_CHILDREN.
static bool add_listed_children(struct family_search *search, pid_t pid)
{
	AUTO(id_list_free) struct id_list threads = proc_threads(pid);
	if (threads.count > MOST_THREADS_LISTED || proc_number(pid) != pid)
		return false;
	vector_for_each(tid, &threads) {
		AUTO_BUFFER struct buffer text = { 0 };
		if (file_read(&text, "/proc/%d/task/%d/children", pid, *tid) < 0 &&
		    !proc_thread_has_ended(*tid))
			return false;
		char *rest = buffer_text(&text);
		for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
			add_child(search, child);
	}
	return true;
}

static void scan(struct family_search *search)
{
	AUTO(id_list_free) struct id_list numbers = proc_all_numbers();
	vector_for_each(number, &numbers) {
		pid_t parent = proc_origin_of_number(*number).parent;
		struct id_list *children = children_map_put(&search->children, parent);
		vector_push(children, *number);
	}
	search->has_scanned = true;
}

static void add_children(struct family_search *search, pid_t pid)
{
	if (!search->has_scanned && add_listed_children(search, pid))
		return;
	if (!search->has_scanned)
		scan(search);
	pid_t parent = proc_number(pid);
	const struct id_list *children = children_map_get(&search->children, parent);
	for (size_t i = 0; parent > 0 && children && i < children->count; i++)
		add_child(search, children->items[i]);
}

// A child shows in /proc only at the end of its fork, which takes long for a large process. For
// nearly all that time the parent's address space is locked, so a read of its cmdline waits for it.
static void await_fork(pid_t pid)
{
	AUTO_CLOSE int fd = proc_open(pid, "cmdline", O_RDONLY);
	uint64_t start_ns = now_ns();
	if (fd >= 0 && read(fd, &(char){ 0 }, 1) > 0 && now_ns() - start_ns > SLOW_READ_NS)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
}

void family_add_descendants(struct id_list *family)
{
	struct family_search search = { family };
	*id_map_put(&search.seen, getpid()) = 1;
	vector_for_each(pid, family)
		*id_map_put(&search.seen, *pid) = 1;
	for (size_t i = 0; i < family->count; i++) {
		await_fork(family->items[i]);
		add_children(&search, family->items[i]);
	}
	map_for_each(slot, &search.children)
		id_list_free(&map_value(&search.children, slot));
	children_map_free(&search.children);
	id_map_free(&search.seen);
}

struct id_list family_of(pid_t pid, bool with_descendants)
{
	struct id_list family = { 0 };
	vector_push(&family, pid);
	if (with_descendants)
		family_add_descendants(&family);
	return family;
}

static void put_group(struct buffer *out, const char *name, const struct id_list *pids)
{
	buffer_printf(out, "%s (", name);
	for (size_t i = 0; i < MIN(pids->count, MOST_IDS_OF_NAME); i++)
		buffer_printf(out, "%s%d", i ? ", " : "", pids->items[i]);
	if (pids->count > MOST_IDS_OF_NAME)
		buffer_printf(out, " and %zu more", pids->count - MOST_IDS_OF_NAME);
	buffer_putc(out, ')');
}

void family_put_names(struct buffer *out, const struct id_list *pids)
{
	AUTO(string_set_free) struct string_set names = { 0 };
	struct id_list groups[MOST_NAMES] = { 0 };
	size_t others = 0;
	vector_for_each(pid, pids) {
		struct proc_status status = { .comm = "[unknown]" };
		proc_read_status(*pid, &status);
		uint32_t id = string_set_add(&names, status.comm);
		if (id <= MOST_NAMES)
			vector_push(&groups[id - 1], *pid);
		else
			others++;
	}
	for (uint32_t i = 0; i < MOST_NAMES && groups[i].count; i++) {
		buffer_puts(out, i ? ", " : "");
		put_group(out, string_set_text(&names, i + 1), &groups[i]);
		id_list_free(&groups[i]);
	}
	if (others)
		buffer_printf(out, " and %zu other%s", others, others == 1 ? "" : "s");
}
