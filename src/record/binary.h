// The files whose code the target runs. Each is opened when it is first mapped and then held, so
// whatever happens to its path, it keeps its own names. Use the set from the recording thread.
#pragma once

#include "record/notes.h"
#include "target/proc.h"
#include "unwind/table.h"

struct binary {
	// These never change, so any thread may read them.
	enum capture_image_kind kind;
	char *path;
	struct build_id build_id;
	struct image *image; // NULL if it could not be read, and for the kernel
	char *trouble; // owned; what to tell the user once a stack needs it, or NULL

	struct unwind_table *table; // NULL if there is no image, or its CPU is foreign
	uint32_t id; // in the capture; 0 until a stack needs it
	bool is_mapped; // a mark for the next sweep
};

struct binary_set {
	struct notes *notes; // borrowed
	VECTOR(struct binary *) all;
	struct string_set keys;
	VECTOR(struct binary *) by_key; // by the key's id
	struct binary *kernel, *unknown;
	size_t survivors; // of the last sweep
};

void binary_set_init(struct binary_set *set, struct notes *notes);
void binary_set_deinit(struct binary_set *set);

// Whether a sweep would be worth its time.
bool binary_set_has_grown(const struct binary_set *set);
// Destroys the binaries that no stack has needed and that are not marked, and clears the marks.
void binary_set_sweep(struct binary_set *set);

// The binary that process `pid` mapped at `realtime_ns`, or NULL if that is generated code.
struct binary *binary_for_mapping(struct binary_set *set, pid_t pid,
				  const struct target_mapping *mapping, uint64_t realtime_ns);

// Defines the binary in the capture, if this is its first use.
uint32_t binary_id(struct binary_set *set, struct binary *binary);
