// The few C functions of CPython that matter to a stack, found in stripped files too.
#pragma once

#include "base/vector.h"
#include "image/image.h"

enum python_role {
	ROLE_OTHER,
	ROLE_INTERPRETER,
	ROLE_COLLECTOR,
	ROLE_COMPILER,
};

struct python_native {
	struct image_range range;
	enum python_role role;
};

typedef VECTOR(struct python_native) python_natives;

// The compiler may have moved rare paths of the interpreter out of its symbol. Finding them in a
// stripped file takes a millisecond, so that is optional. The caller frees the result.
python_natives python_natives_find(struct image *image, bool needs_rare_paths);

static inline enum python_role python_role_at(const python_natives *natives, uint64_t address)
{
	vector_for_each(native, natives) {
		if (address - native->range.start < native->range.size)
			return native->role;
	}
	return ROLE_OTHER;
}
