// Finds qualified names, such as Parser.parse, up to Python 3.10. There a frame leads only to its
// code object, which has the plain name. The qualified one is in the function, or among the
// constants of the code that makes that function. So this indexes the frame's module.
#pragma once

#include "runtime/python/objects.h"
#include "runtime/python/versions.h"

// Where the process keeps a pointer to a code object, and the strings among which its name is.
struct name_source {
	uint64_t code_at, names_at;
	uint32_t name_count;
};

// How much of a module was indexed.
struct indexed_module {
	uint64_t globals_count;
	bool has_nested;
};

DEFINE_MAP(name_source_map, struct name_source)
DEFINE_MAP(indexed_module_map, struct indexed_module)

// For one process. Start it zeroed.
struct python_qualifier {
	struct name_source_map sources; // by the code object's address
	struct indexed_module_map modules; // by the address of the globals
	struct id_map kinds; // by the type's address
	struct buffer text;
};

void python_qualifier_clear(struct python_qualifier *qualifier);

// Replaces `name`, which is that of the frame's code object, if it finds a qualified one.
void python_qualify(struct python_qualifier *qualifier, struct runtime_stack *stack,
		    const struct python_build *build, const struct python_item *frame,
		    struct buffer *name);
