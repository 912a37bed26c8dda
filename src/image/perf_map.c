#include "image/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#define CHUNK_SIZE KIB(64) // a longer line is cut to this

struct perf_map *perf_map_create(int fd, uint64_t absent_ns, uint64_t (*clock)(clockid_t))
{
	return xmemdup(&(struct perf_map){ .fd = fd, .clock = clock, .absent_ns = absent_ns },
		       sizeof(struct perf_map));
}

void perf_map_destroy(struct perf_map *map)
{
	if (!map)
		return;
	code_log_deinit(&map->log);
	fd_cleanup(&map->fd);
	free(map);
}

// Sets `latest` for all that has been read since `read_ns`.
static void date_lines(struct perf_map *map, uint64_t read_ns)
{
	struct stat st;
	// A file system that keeps only seconds says too little.
	bool has_time = fstat(map->fd, &st) == 0 && st.st_mtim.tv_nsec;
	uint64_t real_ns = map->clock(CLOCK_REALTIME), now = map->clock(CLOCK_MONOTONIC);
	uint64_t age_ns = has_time ? real_ns - MIN(real_ns, timespec_ns(st.st_mtim)) : 0;
	uint64_t modified_ns = MAX(now - MIN(now, age_ns), map->absent_ns);
	uint64_t written_ns = MIN(now, modified_ns + FILE_TIME_SLACK_NS);
	map->latest = (struct code_entry){
		.absent_ns = map->absent_ns,
		.written_ns = MAX(written_ns, map->latest.written_ns),
		.modified_ns = modified_ns,
		.read_ns = read_ns,
	};
}

static bool parse_hex(char **text, uint64_t *ret)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*ret = strtoull(*text, text, 16);
	size_t blanks = strspn(*text, " \t");
	*text += blanks;
	return blanks && !errno;
}

static void parse_line(struct perf_map *map, char *text)
{
	struct code_entry entry = map->latest;
	text[strcspn(text, "\r")] = '\0';
	text += strspn(text, " \t");
	if (!parse_hex(&text, &entry.start) || !parse_hex(&text, &entry.size) || !*text)
		return;
	entry.name = text;
	// A line's code is in place before the line is begun.
	entry.absent_ns = map->is_unfinished ? map->unfinished_absent_ns : entry.absent_ns;
	code_log_trim(&map->log);
	code_log_add(&map->log, entry);
}

// `text` has room for one more byte.
static void parse_lines(struct perf_map *map, char *text, size_t size)
{
	for (char *end = text + size; text < end;) {
		char *newline = memchr(text, '\n', end - text) ?: end;
		size_t length = newline - text + (newline < end);
		map->offset += length;
		map->tail_size = MIN(length, sizeof(map->tail));
		memcpy(map->tail, text + length - map->tail_size, map->tail_size);
		*newline = '\0';
		if (!map->in_long_line)
			parse_line(map, text);
		map->in_long_line = newline == end;
		map->is_unfinished = false;
		text += length;
	}
}

static bool was_rewritten(const struct perf_map *map)
{
	char now[sizeof(map->tail)];
	return map->tail_size && (pread(map->fd, now, map->tail_size,
					map->offset - map->tail_size) != (ssize_t)map->tail_size ||
				  memcmp(now, map->tail, map->tail_size) != 0);
}

static void start_afresh(struct perf_map *map, uint64_t read_ns)
{
	date_lines(map, read_ns);
	code_log_vacate_all(&map->log, map->latest);
	map->offset = map->tail_size = 0;
	map->in_long_line = map->is_unfinished = false;
}

// A map that is truncated while its writer keeps its offset gets a hole, which may be of any size.
static ssize_t read_chunk(struct perf_map *map, char *text)
{
	ssize_t got = pread(map->fd, text, CHUNK_SIZE, map->offset);
	if (got < (ssize_t)CHUNK_SIZE || *text)
		return got;
	off_t data = lseek(map->fd, map->offset, SEEK_DATA);
	if (data < 0)
		return 0;
	map->offset = data;
	map->tail_size = 0;
	return pread(map->fd, text, CHUNK_SIZE, map->offset);
}

void perf_map_refresh(struct perf_map *map, bool final)
{
	uint64_t read_ns = map->clock(CLOCK_MONOTONIC);
	if (was_rewritten(map))
		start_afresh(map, read_ns);
	AUTO_FREE char *text = xmalloc(CHUNK_SIZE + 1);
	uint64_t last_read_ns = read_ns;
	ssize_t got;
	while ((got = read_chunk(map, text)) > 0) {
		const char *newline = memrchr(text, '\n', got);
		if (!newline && got < (ssize_t)CHUNK_SIZE && !final)
			break;
		date_lines(map, read_ns);
		parse_lines(map, text, newline ? newline + 1 - text : got);
		last_read_ns = map->clock(CLOCK_MONOTONIC);
	}
	if (got > 0 && !map->is_unfinished) {
		map->is_unfinished = true;
		map->unfinished_absent_ns = map->absent_ns;
	}
	map->absent_ns = last_read_ns;
}
