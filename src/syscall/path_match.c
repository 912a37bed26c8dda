#include "syscall/path_match.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "syscall/table.h"
#include "syscall/types/types.h"

#define DELETED " (deleted)"

void path_normalize(char *path)
{
	bool is_absolute = *path == '/';
	char *start = path + is_absolute, *end = start;
	char *floor = start; // a relative path keeps the `..` that it begins with
	for (const char *name = start, *next; *name; name = next + (*next == '/')) {
		next = strchrnul(name, '/');
		size_t size = next - name;
		bool goes_up = size == 2 && starts_with(name, "..");
		if (!size || (size == 1 && *name == '.'))
			continue;
		if (goes_up && (is_absolute || end > floor)) {
			end = memrchr(floor, '/', end - floor) ?: floor;
			continue;
		}
		if (end > start)
			*end++ = '/';
		end = (char *)memmove(end, name, size) + size;
		floor = goes_up ? end : floor;
	}
	if (end == path && *path)
		*end++ = '.';
	*end = '\0';
}

// A user names a file as the command does, while its descriptor has the whole path, or the other
// way round. So `name` and `*/name` both stand for that name in any directory.
static bool glob_matches(const char *glob, const char *path)
{
	if (starts_with(glob, "*/") && fnmatch(glob + 2, path, 0) == 0)
		return true;
	while (fnmatch(glob, path, 0) != 0) {
		path = strchr(path, '/');
		if (!path || *glob == '/' || *glob == '*' || !*++path)
			return false;
	}
	return true;
}

static char *append(char *end, struct span part)
{
	part = part_of(part, 0, SYSCALL_MAX_COPY);
	end = part.size ? mempcpy(end, part.data, part.size) : end;
	*end = '\0';
	return end;
}

static bool descriptor_matches(const char *glob, struct span name)
{
	char path[SYSCALL_MAX_COPY + 1];
	append(path, name);
	if (!*path)
		return false;
	if (glob_matches(glob, path))
		return true;
	if (!ends_with(path, DELETED))
		return false;
	path[strlen(path) - strlen(DELETED)] = '\0';
	return glob_matches(glob, path);
}

// `directory` is empty if it is unknown.
static bool argument_matches(const char *glob, struct span directory, struct span name)
{
	char path[2 * SYSCALL_MAX_COPY + 2];
	append(path, name);
	if (!*path)
		return false;
	if (glob_matches(glob, path))
		return true;
	if (*path != '/' && directory.size)
		append(stpcpy(append(path, directory), "/"), name);
	path_normalize(path);
	return *path && glob_matches(glob, path);
}

// What a relative path in argument `arg` starts from.
static struct span directory_of(const struct syscall_call *call, const struct syscall_row *row,
				size_t arg)
{
	if (arg == 0 && starts_with(row->name, "symlink")) // a link's content is any text
		return (struct span){ 0 };
	if (arg && row->args[arg - 1].type == &type_dirfd && (int)call->args[arg - 1] != AT_FDCWD)
		return find_copy(call, SYSCALL_COPY_FD, (uint32_t)call->args[arg - 1]);
	return find_copy(call, SYSCALL_COPY_CWD, 0);
}

static bool has_path_in(const struct syscall_call *call, const struct syscall_row *row, size_t arg,
			const char *glob)
{
	const struct type *type = type_resolve(row->args[arg].type, call);
	const struct arg_decoder d = { .call = call, .abi = abi_of(call->abi) };
	if (!type)
		return false;
	if (type->how == SYSCALL_FD)
		return descriptor_matches(
			glob, find_copy(call, SYSCALL_COPY_FD, (uint32_t)call->args[arg]));
	if (type != &type_path && type->target != &type_sockaddr)
		return false;
	struct span bytes = find_memory(&d, call->args[arg]);
	return argument_matches(glob, directory_of(call, row, arg),
				type == &type_path ? before_nul(bytes) : sockaddr_path(bytes));
}

bool syscall_has_path(const struct syscall_call *call, const char *glob)
{
	const struct syscall_row *row = syscall_row(abi_of(call->abi), call->number);
	for (size_t arg = 0; row && arg < SYSCALL_ARGS && row->args[arg].name; arg++) {
		if (has_path_in(call, row, arg, glob))
			return true;
	}
	return descriptor_matches(glob, find_copy(call, SYSCALL_COPY_RESULT_FD, call->result));
}
