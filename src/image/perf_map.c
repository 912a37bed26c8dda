#include "image/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>

#include "base/buffer.h"
#include "base/string_set.h"

#define CHUNK_SIZE KIB(64) // a longer line is cut to this

// The part of one line's range that later lines have not overwritten.
struct jit_range {
	uint64_t start, end;
	uint32_t line, name;
};

struct perf_map {
	int fd;
	uint64_t offset; // of the first byte that is not yet parsed
	char tail[64]; // the bytes just before it, by which a rewritten file is noticed
	size_t tail_size;
	bool in_long_line;
	uint32_t lines;
	void *pieces; // a tsearch() tree; no two overlap
	struct string_set names;
};

struct perf_map *perf_map_create(int fd)
{
	struct perf_map *map = xcalloc(1, sizeof(*map));
	map->fd = fd;
	return map;
}

// Line numbers go on rising, so that the new code is not taken for the old.
static void reset(struct perf_map *map)
{
	tdestroy(map->pieces, free);
	string_set_free(&map->names);
	*map = (struct perf_map){ .fd = map->fd, .lines = map->lines };
}

void perf_map_destroy(struct perf_map *map)
{
	if (!map)
		return;
	reset(map);
	fd_cleanup(&map->fd);
	free(map);
}

// Pieces that overlap compare equal.
static int compare_pieces(const void *left, const void *right)
{
	const struct jit_range *a = left, *b = right;
	return (a->start >= b->end) - (a->end <= b->start);
}

static struct jit_range *find_overlap(struct perf_map *map, const struct jit_range *piece)
{
	struct jit_range **node = tfind(piece, &map->pieces, compare_pieces);
	return node ? *node : NULL;
}

static void insert(struct perf_map *map, struct jit_range piece, uint64_t start, uint64_t end)
{
	piece.start = start;
	piece.end = end;
	if (start >= end)
		return;
	UNUSED void *node = must_allocate(
		tsearch(xmemdup(&piece, sizeof(piece)), &map->pieces, compare_pieces));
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
	uint64_t start, size;
	text[strcspn(text, "\r")] = '\0';
	text += strspn(text, " \t");
	if (!parse_hex(&text, &start) || !parse_hex(&text, &size) || !*text ||
	    start + size <= start)
		return;
	struct jit_range piece = { start, start + size, ++map->lines,
				   string_set_add(&map->names, text) };
	for (struct jit_range *old; (old = find_overlap(map, &piece)); free(old)) {
		tdelete(old, &map->pieces, compare_pieces);
		insert(map, *old, old->start, piece.start);
		insert(map, *old, piece.end, old->end);
	}
	insert(map, piece, piece.start, piece.end);
}

static bool was_rewritten(const struct perf_map *map)
{
	char now[sizeof(map->tail)];
	return map->tail_size && (pread(map->fd, now, map->tail_size,
					map->offset - map->tail_size) != (ssize_t)map->tail_size ||
				  memcmp(now, map->tail, map->tail_size) != 0);
}

// `text` has room for one more byte.
static void parse_lines(struct perf_map *map, char *text, size_t size)
{
	map->offset += size;
	map->tail_size = MIN(size, sizeof(map->tail));
	memcpy(map->tail, text + size - map->tail_size, map->tail_size);
	for (char *end = text + size; text < end;) {
		char *newline = memchr(text, '\n', end - text) ?: end;
		*newline = '\0';
		if (!map->in_long_line)
			parse_line(map, text);
		map->in_long_line = newline == end;
		text = newline + 1;
	}
}

void perf_map_refresh(struct perf_map *map, bool final)
{
	if (was_rewritten(map))
		reset(map);
	AUTO_FREE char *text = xmalloc(CHUNK_SIZE + 1);
	for (ssize_t got; (got = pread(map->fd, text, CHUNK_SIZE, map->offset)) > 0;) {
		const char *newline = memrchr(text, '\n', got);
		if (!newline && got < (ssize_t)CHUNK_SIZE && !final)
			return;
		parse_lines(map, text, newline ? newline + 1 - text : got);
	}
}

uint32_t perf_map_locate(struct perf_map *map, uint64_t address, struct location *ret)
{
	if (address == UINT64_MAX)
		return 0;
	const struct jit_range *piece =
		find_overlap(map, &(struct jit_range){ address, address + 1 });
	if (piece && ret)
		location_init(ret, string_set_text(&map->names, piece->name), piece->start,
			      piece->end - piece->start);
	return piece ? piece->line : 0;
}
