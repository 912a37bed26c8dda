// A code object's table from offsets in its bytecode to lines.
#pragma once

#include "base/vector.h"
#include "runtime/python/versions.h"

struct line_range {
	uint32_t end; // offset; the range starts where the one before it ends
	uint32_t line; // 0 for instructions that have none
};

typedef VECTOR(struct line_range) line_table;

// Decodes as much of `bytes` as is well-formed. The caller frees the result.
line_table line_table_decode(struct span bytes, enum line_format format, int32_t first_line);
// 0 if the table has no line for that offset.
uint32_t line_table_find(const line_table *table, uint32_t offset);
