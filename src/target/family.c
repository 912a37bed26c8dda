#include "target/family.h"

#include <fcntl.h>

#include "base/file.h"

static void add_children(struct id_list *family, pid_t tid)
{
	AUTO_FREE char *name = xasprintf("task/%d/children", proc_number(tid));
	AUTO_CLOSE int fd = proc_open(tid, name, O_RDONLY);
	AUTO_BUFFER struct buffer text = { 0 };
	// The numbers would be those of another PID namespace.
	if (fd < 0 || proc_number(tid) != tid || file_read_fd(fd, &text) < 0)
		return;
	buffer_text(&text);
	char *rest = text.data;
	for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;) {
		if (!proc_has_ended(child))
			vector_push(family, child);
	}
}

struct id_list family_of(pid_t pid, bool with_descendants)
{
	struct id_list family = { 0 };
	vector_push(&family, pid);
	for (size_t i = 0; with_descendants && i < family.count; i++) {
		AUTO(id_list_free) struct id_list threads = proc_threads(family.items[i]);
		vector_for_each(tid, &threads)
			add_children(&family, *tid);
	}
	return family;
}
