// The scripts of a process: each one's path, and where its lines start. V8 often has no table of
// lines, so they are counted in the source, once for each script. A zeroed set is empty.
#pragma once

#include "base/vector.h"
#include "runtime/v8/heap.h"

struct v8_script {
	char *path; // NULL if it has no name, as after eval()
	int32_t id;
	// Private.
	uint32_t first_line; // 0 if the source could not be read
	VECTOR(uint32_t) line_starts; // after the first
};

DEFINE_MAP(v8_script_map, struct v8_script *)

#define V8_WATCHED_SCRIPTS 4

struct v8_scripts {
	size_t size; // in bytes, roughly
	// Private.
	struct v8_script_map by_address;
	struct v8_watched_script {
		uint64_t object, map; // the object is 0 in a free slot
		int32_t id;
	} watched[V8_WATCHED_SCRIPTS]; // the ones that were read last
	size_t next_watched;
	uint64_t checked_ns; // when those were last read again
	bool has_lost_one;
};

// The number that V8 gave to a Script object.
int32_t v8_script_id(struct v8_heap *heap, uint64_t script);
// Returns NULL if the object cannot be read. The result lasts until the next call.
const struct v8_script *v8_scripts_find(struct v8_scripts *scripts, struct v8_heap *heap,
					uint64_t script);
// Whether a script has been found freed since the last call. It looks at the newest ones again,
// unless it has done so since `since_ns`.
bool v8_scripts_lost_one(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t since_ns);
void v8_scripts_clear(struct v8_scripts *scripts);

// The line that has this character, or 0 if that is unknown. `script` may be NULL.
uint32_t v8_script_line(const struct v8_script *script, int32_t character);
