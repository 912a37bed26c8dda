#include "target/procfs/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/resource_limits.h"

#define PF_IO_WORKER 0x10 // in the flags of /proc/PID/stat

// The last number on the line that starts with `key`, or `fallback`.
static long last_number(const char *status, const char *key, long fallback)
{
	const char *line = strstr(status, key);
	if (!line)
		return fallback;
	const char *tab = memrchr(line, '\t', strchrnul(line + 1, '\n') - line);
	return tab ? strtol(tab, NULL, 10) : fallback;
}

static bool proc_is_ours(void)
{
	char self[16] = "";
	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

pid_t proc_number(pid_t pid)
{
	static _Thread_local bool known_to_be_ours;
	known_to_be_ours = known_to_be_ours || proc_is_ours();
	if (likely(known_to_be_ours))
		return pid;
	// The fdinfo of a pidfd gives the id in the namespace of the /proc that it is read from.
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (fd < 0)
		return 0;
	AUTO_FREE char *info = file_text("/proc/self/fdinfo/%d", fd);
	return (pid_t)last_number(info, "\nPid:", 0);
}

// A process's ids, from the namespace of /proc inwards.
static struct id_list ids_in_namespaces(pid_t number)
{
	static const char key[] = "\nNSpid:";
	struct id_list ids = { 0 };
	AUTO_FREE char *status = file_text("/proc/%d/status", number);
	char *rest = strstr(status, key);
	for (rest = rest ? rest + strlen(key) : NULL; rest && *rest == '\t';)
		vector_push(&ids, (pid_t)strtol(rest, &rest, 10));
	return ids;
}

pid_t proc_pid_of_number(pid_t number)
{
	pid_t own = proc_number(getpid());
	if (likely(own == getpid()))
		return number;
	AUTO(id_list_free) struct id_list ours = ids_in_namespaces(own);
	AUTO(id_list_free) struct id_list ids = ids_in_namespaces(number);
	pid_t pid = ours.count && ids.count >= ours.count ? ids.items[ours.count - 1] : 0;
	// A sibling of our namespace has ids at the same depth, so check the way back.
	return pid && proc_number(pid) == number ? pid : 0;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

void id_list_sort_unique(struct id_list *list)
{
	vector_sort(list, compare_ids);
	vector_keep_if(id, list, id == list->items || *id != id[-1]);
}

// The entries of a folder whose names are numbers.
static struct id_list list_numbers(const char *path)
{
	struct id_list numbers = { 0 };
	DIR *dir = opendir(path);
	if (!dir) {
		limit_note_errno(errno);
		return numbers;
	}
	for (const struct dirent *entry; (entry = readdir(dir));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
		if (number > 0)
			vector_push(&numbers, number);
	}
	closedir(dir);
	return numbers;
}

struct id_list proc_all_numbers(void)
{
	return list_numbers("/proc");
}

static char *thread_stat(pid_t number)
{
	return file_text("/proc/%d/task/%d/stat", number, number);
}

// Fields count from 1, as in proc(5). The name, which may hold anything, is the second.
static uint64_t stat_field(const char *stat, int field)
{
	const char *at = strrchr(stat, ')');
	for (int skipped = 2; at && skipped < field; skipped++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

struct proc_origin proc_origin_of_number(pid_t number)
{
	AUTO_FREE char *stat = thread_stat(number);
	return (struct proc_origin){ (pid_t)stat_field(stat, 4), stat_field(stat, 22) };
}

char *proc_plain_path(const char *path)
{
	static const char deleted[] = " (deleted)";
	return xstrndup(path, strlen(path) - (ends_with(path, deleted) ? strlen(deleted) : 0));
}

char *proc_program(pid_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/exe", proc_number(tid));
	char name[PATH_MAX] = "";
	if (readlink(path, name, sizeof(name) - 1) <= 0)
		return NULL;
	return proc_plain_path(name);
}

uint64_t proc_number_after(const char *text, const char *key, int base, uint64_t fallback)
{
	const char *line = strstr(text, key);
	return line ? strtoull(line + strlen(key), NULL, base) : fallback;
}

long proc_status_number(pid_t tid, const char *key, long fallback)
{
	AUTO_FREE char *status = file_text("/proc/%d/status", proc_number(tid));
	return (long)proc_number_after(status, key, 10, fallback);
}

uint64_t proc_clock_offset_ns(pid_t pid, uint64_t fallback)
{
	AUTO_FREE char *text = file_text("/proc/%d/timens_offsets", proc_number(pid));
	if (!starts_with(text, "monotonic"))
		return fallback;
	char *rest = text + strlen("monotonic");
	int64_t seconds = strtoll(rest, &rest, 10);
	return seconds * NS_PER_S + strtoull(rest, NULL, 10);
}

int proc_open(pid_t pid, const char *name, int flags)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", proc_number(pid), name);
	int fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -limit_note_errno(errno) : fd;
}

// Reads a number, and steps over the one character that ends it.
static uint64_t next_number(char **text, int base)
{
	uint64_t value = strtoull(*text, text, base);
	*text += **text != '\0';
	return value;
}

// START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH
static bool parse_mapping(char *line, struct target_mapping *ret)
{
	*ret = (struct target_mapping){ .start = next_number(&line, 16) };
	ret->size = next_number(&line, 16) - ret->start;
	if (strnlen(line, 5) < 5)
		return false;
	ret->writable = line[1] == 'w';
	ret->executable = line[2] == 'x';
	ret->shared = line[3] == 's';
	line += 5;
	ret->file_offset = next_number(&line, 16);
	uint64_t major = next_number(&line, 16), minor = next_number(&line, 16);
	ret->device = makedev(major, minor);
	ret->inode = next_number(&line, 10);
	ret->path = line + strspn(line, " ");
	return true;
}

bool proc_each_mapping(pid_t pid, void (*visit)(void *context, const struct target_mapping *),
		       void *context)
{
	AUTO_BUFFER struct buffer maps = { 0 };
	if (file_read(&maps, "/proc/%d/maps", proc_number(pid)) < 0 || !maps.size)
		return false;
	struct target_mapping mapping;
	for (char *rest = buffer_text(&maps), *line; (line = strsep(&rest, "\n"));)
		if (parse_mapping(line, &mapping))
			visit(context, &mapping);
	return true;
}

char proc_state(pid_t tid)
{
	AUTO_FREE char *stat = thread_stat(proc_number(tid));
	const char *name_end = strrchr(stat, ')');
	return (char)(name_end && name_end[1] ? name_end[2] : 0);
}

// Its name does not tell: a worker has its creator's until it first runs. Workers are threads of
// the process since Linux 5.12, and older kernels set this flag for a thread that runs a virtual
// CPU.
bool proc_is_io_worker(pid_t tid)
{
	AUTO_FREE char *stat = thread_stat(proc_number(tid));
	struct utsname system;
	return (stat_field(stat, 9) & PF_IO_WORKER) && uname(&system) == 0 &&
	       strverscmp(system.release, "5.12") >= 0;
}

pid_t proc_process_of(pid_t tid)
{
	if (syscall(SYS_tgkill, tid, tid, 0) == 0 || errno == EPERM)
		return tid;
	return (pid_t)proc_status_number(tid, "\nTgid:", 0);
}

pid_t proc_inner_id(pid_t tid)
{
	AUTO_FREE char *status = file_text("/proc/%d/status", proc_number(tid));
	return (pid_t)last_number(status, "\nNSpid:", tid);
}

struct id_list proc_threads(pid_t pid)
{
	pid_t number = proc_number(pid);
	AUTO_FREE char *path = xasprintf("/proc/%d/task", number);
	struct id_list tids = list_numbers(path);
	if (number == pid)
		return tids;
	vector_for_each(tid, &tids) { // /proc has the numbers of an outer namespace
		AUTO_FREE char *status = file_text("%s/%d/status", path, *tid);
		*tid = (pid_t)last_number(status, "\nNSpid:", 0);
	}
	vector_keep_if(tid, &tids, *tid);
	return tids;
}

bool proc_thread_is_busy(pid_t tid)
{
	char state = proc_state(tid);
	return state == 'R' || state == 'D';
}

bool proc_thread_has_ended(pid_t tid)
{
	char state = proc_state(tid);
	return !state || state == 'Z' || state == 'X';
}

// The first thread stays as a zombie for as long as any other lives.
bool proc_has_ended(pid_t pid)
{
	if (!proc_thread_has_ended(pid))
		return false;
	AUTO(id_list_free) struct id_list threads = proc_threads(pid);
	return threads.count <= 1;
}

bool proc_read_status(pid_t tid, struct proc_status *ret)
{
	AUTO_BUFFER struct buffer status = { 0 };
	AUTO_BUFFER struct buffer comm = { 0 }; // unlike the Name line, it is not escaped
	pid_t number = proc_number(tid);
	if (file_read(&status, "/proc/%d/status", number) < 0 ||
	    file_read(&comm, "/proc/%d/comm", number) < 0 || !comm.size)
		return false;
	const char *text = buffer_text(&status);
	snprintf(ret->comm, sizeof(ret->comm), "%.*s", (int)comm.size - 1, comm.data);
	ret->pid = number == tid ? (pid_t)last_number(text, "\nTgid:", tid) : tid;
	ret->inner_pid = (pid_t)last_number(text, "\nNStgid:", last_number(text, "\nTgid:", tid));
	ret->inner_tid = (pid_t)last_number(text, "\nNSpid:", tid);
	ret->tracer = (pid_t)last_number(text, "\nTracerPid:", 0);
	ret->file_uid = (uid_t)last_number(text, "\nUid:", 0);
	return true;
}

bool proc_is_same_file(const char *a, const char *b)
{
	struct stat one, other;
	return stat(a, &one) == 0 && stat(b, &other) == 0 && is_same_inode(&one, &other);
}

bool proc_has_capability(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

void proc_raise_file_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
