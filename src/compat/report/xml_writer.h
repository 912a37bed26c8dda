// The state and the helpers that the parts of opreport's XML share. Private to this folder.
#pragma once

#include "compat/report/report.h"

// A function that the tree has referred to. Its id is its index.
struct xml_entry {
	const struct op_function *function;
	VECTOR(const struct op_address *)
	addresses; // of all its symbols; their ids too are indexes
};

struct xml {
	const struct op_report *report;
	struct buffer *out;
	VECTOR(struct xml_entry) entries;
	uint32_t *numbers; // by function: the index of its entry plus one
};

// These two write an attribute, with a space before it.
void xml_put_text(struct buffer *out, const char *attribute, const char *text);
void xml_put_number(struct buffer *out, const char *attribute, uint64_t number);

void xml_put_count(const struct xml *xml, uint32_t column, uint64_t samples);
// Leaves out zeroes.
void xml_put_counts(const struct xml *xml, const struct op_counts *counts);

// The parts before and after the tree.
void xml_put_prologue(const struct xml *xml);
void xml_put_tables(const struct xml *xml);
