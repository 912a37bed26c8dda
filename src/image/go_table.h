// The function table of a Go program, known as .gopclntab. Go's runtime needs it for tracebacks and
// garbage collection, so even a stripped file has it. It gives each function's name and range, and
// for each address the line, the inlined calls and the size of the frame.
//
// A table borrows its file and never changes, so any thread may use it.
#pragma once

#include "image/elf_file.h"
#include "image/location.h"

struct go_table;

enum go_function_flag {
	GO_OUTERMOST = 1, // Go's tracebacks end here
	GO_WRITES_SP = 2, // in ways that the frame sizes do not show
	GO_ASSEMBLY = 4,
};

struct go_function {
	uint64_t start, size;
	uint8_t flags;
	// Private.
	uint32_t name, frame_sizes, files, lines, unit, declared_line;
	uint32_t inline_indexes, inline_tree;
};

// NULL unless it is a 64-bit file with a table in the format of Go 1.18 or of Go 1.20 and later.
struct go_table *go_table_create(const struct elf_file *file);
void go_table_destroy(struct go_table *table);

// False for code that Go did not compile or assemble, such as C. `table` may be NULL.
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret);

bool go_function_is(const struct go_table *table, const struct go_function *function,
		    const char *name);

typedef void go_name_visitor(void *context, const char *name, uint64_t address);
// Visits the functions by rising address, but for those with very long names. A function and its
// wrapper for the other calling convention have the same name. It takes a millisecond or so.
void go_table_each(const struct go_table *table, go_name_visitor *visit, void *context);

// How far sp has moved down since the function's entry, just before the instruction at `address`.
bool go_frame_size(const struct go_table *table, const struct go_function *function,
		   uint64_t address, int32_t *ret);

// The strings of one location. Zeroed, it is empty.
struct go_strings {
	VECTOR(char *) copies;
};

void go_strings_clear(struct go_strings *strings);
// The result's strings replace those in `strings`.
void go_table_locate(const struct go_table *table, const struct go_function *function,
		     uint64_t address, struct go_strings *strings, struct location *ret);
