// Fills an empty table of integers by appending the pages of its b-tree to the database's file, as
// https://www.sqlite.org/fileformat.html lays them out. INSERT takes several times as long, which
// for millions of samples is most of an export. Private to view/sql/.
//
// The table may have no index or key. SQLite must have committed, and must not use the file again
// through the same connection.
#pragma once

#include "base/vector.h"
#include "view/sql/insert.h"

struct subtree {
	uint32_t page;
	uint64_t last_rowid;
};

struct pages {
	int fd; // borrowed
	size_t size; // of each
	uint32_t root, count; // pages are numbered from 1
	uint64_t rows;
	VECTOR(struct subtree) subtrees; // the pages that have no parent yet
	// The page being filled. Its cells grow down from the end, and their offsets up.
	uint8_t *page;
	size_t offsets_end, cells_start;
	int failure; // errno value
};

// `fd` is the file of `db`. After a success, pages_end() must follow.
MUST_USE struct error *pages_begin(struct pages *pages, sqlite3 *db, int fd, const char *table);
// `count` is at most PAGES_MOST_COLUMNS.
void pages_add_row(struct pages *pages, const struct cell *integers, size_t count);
MUST_USE struct error *pages_end(struct pages *pages);

// So few that a row's size always fits in one byte.
#define PAGES_MOST_COLUMNS 14
