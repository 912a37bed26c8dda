#include "view/sql/pages.h"

#include "base/file.h"

#define PAGE_COUNT_AT 28 // in the file's header
#define LOCK_BYTES_AT (1 << 30) // the page there is never used

enum {
	INTERIOR_PAGE = 5,
	LEAF_PAGE = 13
};
enum {
	CELL_COUNT_AT = 3,
	CELLS_START_AT = 5,
	LEAF_HEADER_SIZE = 8,
	INTERIOR_HEADER_SIZE = 12
};
enum {
	OFFSET_SIZE = 2,
	PAGE_NUMBER_SIZE = 4,
	LONGEST_VARINT = 9
};

static uint8_t *put_big_endian(uint8_t *to, uint64_t value, size_t size)
{
	for (size_t i = size; i--; value >>= 8)
		to[i] = (uint8_t)value;
	return to + size;
}

// For a value below 2^56, which needs no ninth byte.
static uint8_t *put_varint(uint8_t *to, uint64_t value)
{
	for (int shift = (63 - __builtin_clzll(value | 1)) / 7 * 7; shift; shift -= 7)
		*to++ = (uint8_t)(value >> shift | 0x80);
	*to++ = value & 0x7f;
	return to;
}

// Returns the serial type, which says how the value was stored.
static uint8_t put_integer(uint8_t **to, int64_t value)
{
	static const uint8_t type_by_bytes[] = { 0, 1, 2, 3, 4, 5, 5, 6, 6 };
	static const uint8_t size_by_type[] = { 0, 1, 2, 3, 4, 6, 8 };
	if (value == 0 || value == 1)
		return 8 + value; // these two types take no room
	uint8_t type = type_by_bytes[8 - __builtin_clrsbll(value) / 8];
	*to = put_big_endian(*to, value, size_by_type[type]);
	return type;
}

static void start_page(struct pages *pages, size_t header_size)
{
	memset(pages->page, 0, pages->size);
	pages->offsets_end = header_size;
	pages->cells_start = pages->size;
}

static void add_cell(struct pages *pages, const uint8_t *cell, size_t size)
{
	pages->cells_start -= size;
	memcpy(pages->page + pages->cells_start, cell, size);
	put_big_endian(pages->page + pages->offsets_end, pages->cells_start, OFFSET_SIZE);
	pages->offsets_end += OFFSET_SIZE;
}

static void write_at(struct pages *pages, uint64_t offset, const void *bytes, size_t size)
{
	if (!pages->failure && lseek(pages->fd, (off_t)offset, SEEK_SET) < 0)
		pages->failure = errno;
	pages->failure = pages->failure ?: -file_write_all(pages->fd, bytes, size);
}

// Writes the page as the table's root, or else at the end of the file. Returns its number.
static uint32_t end_page(struct pages *pages, uint8_t type, bool is_root)
{
	size_t header_size = type == LEAF_PAGE ? LEAF_HEADER_SIZE : INTERIOR_HEADER_SIZE;
	pages->page[0] = type;
	put_big_endian(pages->page + CELL_COUNT_AT,
		       (pages->offsets_end - header_size) / OFFSET_SIZE, OFFSET_SIZE);
	put_big_endian(pages->page + CELLS_START_AT, pages->cells_start, OFFSET_SIZE);
	if (!is_root)
		pages->count += pages->count == LOCK_BYTES_AT / pages->size ? 2 : 1;
	uint32_t number = is_root ? pages->root : pages->count;
	write_at(pages, (number - 1) * pages->size, pages->page, pages->size);
	return number;
}

static void end_leaf(struct pages *pages, bool is_root)
{
	vector_push(&pages->subtrees,
		    (struct subtree){ end_page(pages, LEAF_PAGE, is_root), pages->rows });
	start_page(pages, LEAF_HEADER_SIZE);
}

struct error *pages_begin(struct pages *pages, sqlite3 *db, int fd, const char *table)
{
	AUTO_STATEMENT sqlite3_stmt *facts = NULL;
	TRY(database_prepare(db,
			     "SELECT page_size, rootpage, page_count FROM sqlite_schema,"
			     " pragma_page_size, pragma_page_count WHERE name = ?",
			     &facts));
	if (sqlite3_bind_text(facts, 1, table, -1, SQLITE_STATIC) ||
	    sqlite3_step(facts) != SQLITE_ROW)
		return database_error(db);
	*pages = (struct pages){ fd, sqlite3_column_int(facts, 0), sqlite3_column_int64(facts, 1),
				 sqlite3_column_int64(facts, 2) };
	pages->page = xmalloc(pages->size);
	start_page(pages, LEAF_HEADER_SIZE);
	return NULL;
}

// A cell has the size of its record, the rowid and the record. That has the size of its own header,
// a type for each value, and the values.
void pages_add_row(struct pages *pages, const struct cell *integers, size_t count)
{
	uint8_t cell[2 + LONGEST_VARINT + PAGES_MOST_COLUMNS * (1 + sizeof(int64_t))];
	uint8_t *record = put_varint(cell + 1, pages->rows + 1), *end = record + 1 + count;
	record[0] = 1 + count;
	for (size_t i = 0; i < count; i++)
		record[1 + i] = put_integer(&end, integers[i].value);
	cell[0] = end - record;
	if (pages->offsets_end + OFFSET_SIZE + (end - cell) > pages->cells_start)
		end_leaf(pages, false);
	add_cell(pages, cell, end - cell);
	pages->rows++;
}

// The last child goes in the header, and each of the others in a cell.
static struct subtree write_parent(struct pages *pages, const struct subtree *children,
				   size_t count, bool is_root)
{
	start_page(pages, INTERIOR_HEADER_SIZE);
	const struct subtree *last = &children[count - 1];
	for (const struct subtree *child = children; child < last; child++) {
		uint8_t cell[PAGE_NUMBER_SIZE + LONGEST_VARINT];
		uint8_t *key = put_big_endian(cell, child->page, PAGE_NUMBER_SIZE);
		add_cell(pages, cell, put_varint(key, child->last_rowid) - cell);
	}
	put_big_endian(pages->page + LEAF_HEADER_SIZE, last->page, PAGE_NUMBER_SIZE);
	return (struct subtree){ end_page(pages, INTERIOR_PAGE, is_root), last->last_rowid };
}

// Shares the subtrees out evenly, since a parent of only one would be malformed.
static void add_level(struct pages *pages)
{
	size_t most = (pages->size - INTERIOR_HEADER_SIZE) /
		      (OFFSET_SIZE + PAGE_NUMBER_SIZE + LONGEST_VARINT);
	struct subtree *subtrees = pages->subtrees.items;
	size_t count = pages->subtrees.count, parents = (count + most - 1) / most;
	for (size_t i = 0; i < parents; i++) {
		size_t first = i * count / parents, end = (i + 1) * count / parents;
		subtrees[i] = write_parent(pages, subtrees + first, end - first, parents == 1);
	}
	pages->subtrees.count = parents;
}

struct error *pages_end(struct pages *pages)
{
	end_leaf(pages, !pages->subtrees.count);
	while (pages->subtrees.count > 1)
		add_level(pages);
	uint8_t count[PAGE_NUMBER_SIZE];
	put_big_endian(count, pages->count, sizeof(count));
	write_at(pages, PAGE_COUNT_AT, count, sizeof(count));
	vector_free(&pages->subtrees);
	free(pages->page);
	if (pages->failure)
		return error_create(pages->failure, SQL_ROOM_REMEDY,
				    "cannot build the database: %m");
	return NULL;
}
