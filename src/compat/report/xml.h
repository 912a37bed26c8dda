// opreport's XML: a prologue, a tree of binaries or processes whose leaves refer to routines, and
// then tables of those routines. Private to this folder.
#pragma once

#include "compat/report/report.h"

// A routine that the tree has referred to. Its id is its index.
struct xml_entry {
	const struct routine *routine;
	VECTOR(const struct address *) addresses; // of all its symbols; their ids too are indexes
};

struct xml {
	const struct report *report;
	struct buffer *out;
	VECTOR(struct xml_entry) entries;
	uint32_t *numbers; // by routine: the index of its entry plus one
};

// Each of these puts a space first.
void xml_put_text(struct buffer *out, const char *attribute, const char *text);
void xml_put_number(struct buffer *out, const char *attribute, uint64_t number);

// Leaves out zeroes.
void xml_put_counts(const struct xml *xml, const struct counts *counts);

// From the declaration to the classes.
void xml_put_prologue(const struct xml *xml);
void xml_put_tables(const struct xml *xml);
