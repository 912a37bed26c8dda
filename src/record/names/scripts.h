// Interns places in scripts as frames of the capture. Such a frame already carries its names, so
// they are written with it, and not by the naming thread. Use it from the recording thread.
#pragma once

#include "record/names/places.h"

// The strings are borrowed.
struct script_place {
	const char *language; // in lower case: "python", "java"
	const char *function; // NULL if unknown
	const char *file; // NULL if unknown
	uint32_t declared_line; // where the function starts; 0 if unknown
	uint32_t line; // that is being executed; 0 if unknown
};

// A place, with ids for its strings.
struct script_key {
	uint32_t image, function, file, declared_line, line;
};

static inline khint_t script_key_hash(struct script_key key)
{
	return hash_u64(key_pair(key.function, key.line) + key.file * 0x9e3779b97f4a7c15);
}

static inline bool script_key_equal(struct script_key a, struct script_key b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

DEFINE_KEYED_MAP(script_map, struct script_key, uint32_t, script_key_hash, script_key_equal)

// Start it zeroed but for `places.writer`.
struct scripts {
	struct places places;
	struct string_set strings;
	struct id_map images; // by the id of the language in `strings`
	struct script_map frames;
};

void scripts_deinit(struct scripts *scripts);

// Defines the frame, its function and its language's image in the capture, if they are new.
uint32_t scripts_frame_id(struct scripts *scripts, const struct script_place *place);
