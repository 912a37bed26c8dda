// Nearly all the cost is the kernel's, in printing the file, so with enough privilege we query
// single addresses instead (kernel_query.h). Otherwise reading stops once it has passed the address
// asked for: the kernel's own symbols come first, by rising address. Those of modules and BPF
// programs follow in no order.
#include "image/kallsyms.h"

#include <errno.h>
#include <fcntl.h>

#include "base/buffer.h"
#include "base/resource_limits.h"
#include "base/vector.h"
#include "image/kernel_query.h"
#include "image/symbol_name.h"

#define CHUNK_SIZE KIB(16)
#define SMALLEST_PAGE KIB(4)
// No function is this large. A larger gap to the next symbol includes unrelated memory.
#define MAX_FUNCTION_SIZE KIB(512)

struct kallsym {
	uint64_t address;
	uint32_t name; // an offset in `names`
	uint16_t owner; // 0 for the kernel itself; it differs from one module to the next
	char type;
};

struct kallsyms {
	char *path;
	int fd; // -1 before the first lookup, and after the last line
	struct kernel_query *query; // NULL if the file has to be read
	bool started, finished, unordered, hidden;
	struct buffer unparsed, names, answer;
	VECTOR(struct kallsym) entries;
	uint64_t first_code; // an address that is known to have a name
	char owner_name[64];
	uint16_t owner;
};

struct kallsyms *kallsyms_create(const char *path)
{
	struct kallsyms *kallsyms = xcalloc(1, sizeof(*kallsyms));
	kallsyms->path = xstrdup(path);
	kallsyms->fd = -1;
	return kallsyms;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	fd_cleanup(&kallsyms->fd);
	kernel_query_destroy(kallsyms->query);
	buffer_free(&kallsyms->unparsed);
	buffer_free(&kallsyms->names);
	buffer_free(&kallsyms->answer);
	vector_free(&kallsyms->entries);
	free(kallsyms->path);
	free(kallsyms);
}

static bool is_code(char type)
{
	return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

static uint16_t owner_number(struct kallsyms *kallsyms, const char *name)
{
	if (strncmp(name, kallsyms->owner_name, sizeof(kallsyms->owner_name) - 1) != 0) {
		strncpy(kallsyms->owner_name, name, sizeof(kallsyms->owner_name) - 1);
		kallsyms->owner = kallsyms->owner % UINT16_MAX + 1;
	}
	return kallsyms->owner;
}

// "ADDRESS TYPE NAME", then perhaps a tab and "[OWNER]". `end` is at the line's NUL.
static void parse_line(struct kallsyms *kallsyms, const char *line, const char *end)
{
	const char *space = memchr(line, ' ', end - line);
	if (!space || end - space < 4 || space[2] != ' ')
		return;
	struct kallsym entry = { .type = space[1], .name = kallsyms->names.size };
	// Several times quicker than strtoull(): a letter has bit 6 set, and its low 4 bits lack 9.
	for (const char *digit = line; digit < space; digit++)
		entry.address = entry.address << 4 | (((*digit & 15) + 9 * (*digit >> 6 & 1)) & 15);
	if (!entry.address) {
		kallsyms->hidden |= is_code(entry.type) && !kallsyms->entries.count;
		return;
	}

	const char *name = space + 3, *tab = memchr(name, '\t', end - name);
	if (tab)
		entry.owner = owner_number(kallsyms, tab + 1);
	if (is_code(entry.type)) {
		kallsyms->first_code = kallsyms->first_code ?: entry.address;
		buffer_put(&kallsyms->names, name, (tab ?: end) - name);
		buffer_putc(&kallsyms->names, '\0');
	}
	kallsyms->unordered |= tab || (kallsyms->entries.count &&
				       entry.address < vector_last(&kallsyms->entries)->address);
	vector_push(&kallsyms->entries, entry);
}

static bool read_more(struct kallsyms *kallsyms)
{
	if (kallsyms->fd < 0 && (kallsyms->fd = open(kallsyms->path, O_RDONLY | O_CLOEXEC)) < 0)
		limit_note_errno(errno);
	struct buffer *text = &kallsyms->unparsed;
	char *room = buffer_reserve(text, CHUNK_SIZE);
	ssize_t got =
		kallsyms->fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(kallsyms->fd, room, CHUNK_SIZE));
	if (got <= 0)
		return false;

	char *line = text->data, *end = room + got;
	for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		*newline = '\0';
		parse_line(kallsyms, line, newline);
	}
	text->size = end - line;
	memmove(text->data, line, text->size);
	return !kallsyms->hidden;
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct kallsym *)a)->address, ((const struct kallsym *)b)->address);
}

// Sorts only the part that needs it, which is usually the modules.
static void sort_entries(struct kallsyms *kallsyms)
{
	struct kallsym *entries = kallsyms->entries.items;
	size_t count = kallsyms->entries.count, sorted = 1;
	while (sorted < count && entries[sorted - 1].address <= entries[sorted].address)
		sorted++;
	if (sorted >= count)
		return;
	uint64_t lowest = UINT64_MAX;
	for (size_t i = sorted; i < count; i++)
		lowest = MIN(lowest, entries[i].address);
	while (sorted && entries[sorted - 1].address > lowest)
		sorted--;
	qsort(entries + sorted, count - sorted, sizeof(*entries), compare_entries);
}

static bool has_passed(const struct kallsyms *kallsyms, uint64_t address)
{
	// On aarch64, modules lie below the kernel.
	return kallsyms->entries.count && !kallsyms->unordered &&
	       kallsyms->entries.items[0].address <= address &&
	       vector_last(&kallsyms->entries)->address > address;
}

static void read_past(struct kallsyms *kallsyms, uint64_t address)
{
	while (!kallsyms->finished && !has_passed(kallsyms, address)) {
		if (read_more(kallsyms))
			continue;
		kallsyms->finished = true;
		kallsyms->hidden |= !kallsyms->entries.count;
		fd_cleanup(&kallsyms->fd);
		kallsyms->fd = -1;
		sort_entries(kallsyms);
	}
}

// The linker script's symbols around a run of functions, such as _etext and __sched_text_start.
static bool is_boundary(const char *name)
{
	static const char *const marks[] = { "_text", "_stext", "_etext", "_sinittext",
					     "_einittext" };
	array_for_each(mark, marks)
		if (string_equal(name, *mark))
			return true;
	return starts_with(name, "__") &&
	       (ends_with(name, "_text_start") || ends_with(name, "_text_end"));
}

// kallsyms has no sizes. A module's last function is taken to end with the page that it starts in.
static uint64_t size_of(const struct kallsym *entry, const struct kallsym *next)
{
	uint64_t distance = next ? next->address - entry->address : UINT64_MAX;
	if (next && next->owner == entry->owner && distance <= MAX_FUNCTION_SIZE)
		return distance;
	return MIN(distance, SMALLEST_PAGE - entry->address % SMALLEST_PAGE);
}

static bool find_in_file(struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *ret)
{
	read_past(kallsyms, address);
	const struct kallsym *entries = kallsyms->entries.items;
	size_t count = kallsyms->entries.count;
	size_t low = partition_point(i, count, entries[i].address <= address);
	if (!low)
		return false;
	uint64_t start = entries[low - 1].address;
	uint64_t size = size_of(&entries[low - 1], low < count ? &entries[low] : NULL);

	struct alias best = { 0 };
	for (size_t i = low; i-- && entries[i].address == start;) {
		if (!is_code(entries[i].type))
			continue;
		struct alias alias = {
			.name = kallsyms->names.data + entries[i].name,
			.local = entries[i].type == 't',
		};
		if (!is_boundary(alias.name) && alias_is_better(&alias, &best))
			best = alias;
	}
	*ret = (struct kernel_symbol){ best.name, start, size };
	return best.name && address - start < size;
}

// If the kernel hides its addresses in kallsyms, sonde does not get around that with BPF.
static struct kernel_query *start_query(struct kallsyms *kallsyms)
{
	if (!string_equal(kallsyms->path, "/proc/kallsyms"))
		return NULL;
	while (!kallsyms->first_code)
		if (!read_more(kallsyms))
			return NULL;
	struct kernel_query *query = kernel_query_create();
	struct kernel_symbol first;
	if (query && kernel_query_symbol(query, kallsyms->first_code, &first))
		return query;
	kernel_query_destroy(query);
	return NULL;
}

// On x86-64, a system call without arguments is one function with up to three names. For any other
// call __do_sys_NAME is a function of its own, and too common to read the file for.
static bool may_be_call_alias(const char *name)
{
	static const char *const calls[] = {
		"fork",	       "getegid",    "geteuid", "getgid",	   "getpgrp",
		"getpid",      "getppid",    "gettid",	"getuid",	   "inotify_init",
		"munlockall",  "ni_syscall", "pause",	"restart_syscall", "rt_sigreturn",
		"sched_yield", "setsid",     "sync",	"uprobe",	   "uretprobe",
		"vfork",       "vhangup",
	};
	if (!starts_with(name, "__do_sys_"))
		return starts_with(name, "__ia32_sys_");
	array_for_each(call, calls)
		if (string_equal(name + strlen("__do_sys_"), *call))
			return true;
	return false;
}

static bool find(struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *ret)
{
	if (!kallsyms->started)
		kallsyms->query = start_query(kallsyms);
	kallsyms->started = true;
	if (!kallsyms->query)
		return find_in_file(kallsyms, address, ret);
	if (!kernel_query_symbol(kallsyms->query, address, ret))
		return false;
	// The kernel gives only one alias, which may be a poor one.
	bool misleading = is_boundary(ret->name) || may_be_call_alias(ret->name);
	return !misleading || find_in_file(kallsyms, address, ret);
}

bool kallsyms_locate(struct kallsyms *kallsyms, uint64_t address, struct location *ret)
{
	struct kernel_symbol symbol;
	if (!find(kallsyms, address, &symbol))
		return false;
	if (starts_with(symbol.name, "__pi_")) // the alias by which early boot code calls it
		symbol.name += strlen("__pi_");
	kallsyms->answer.size = 0;
	buffer_put(&kallsyms->answer, symbol.name, symbol_name_length(symbol.name));
	location_init(ret, buffer_text(&kallsyms->answer), symbol.start, symbol.size);
	return true;
}

bool kallsyms_hidden(const struct kallsyms *kallsyms)
{
	return kallsyms->hidden;
}
