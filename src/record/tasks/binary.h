// The files whose code the target runs. Each is opened when it is first mapped and then kept open,
// so its symbols stay right whatever happens to its path. Use the set from the recording thread.
#pragma once

#include "record/notes.h"
#include "runtime/set.h"
#include "target/procfs/proc.h"
#include "unwind/table.h"

// The recorder's state for one image of the capture. Its member `image` is the opened ELF file.
struct binary {
	// These never change, so any thread may read them.
	enum capture_image_kind kind;
	char *path;
	struct build_id build_id;
	struct image *image; // NULL if it could not be read, and for the kernel
	char *warning; // owned; a note to add once a stack needs this binary, or NULL
	struct runtime_file *runtime; // owned; NULL unless it holds a language runtime

	struct unwind_table *table; // NULL if there is no image, or its CPU is foreign
	uint32_t id; // in the capture; 0 until a stack needs it
	bool is_mapped; // a mark for the next sweep
};

// A recording that is being imported, maybe from another machine. Its pids mean nothing here.
struct past_recording {
	const struct arch *arch; // NULL for a CPU that sonde does not know
	// The file that was mapped at that time, for the set to own; or NULL.
	struct image *(*find_image)(void *context, const struct target_mapping *mapping,
				    uint64_t realtime_ns);
	void *context;
	uint64_t kernel_start, kernel_size; // the addresses that the running kernel can name
};

struct binary_set {
	struct notes *notes; // borrowed
	const struct past_recording *past; // borrowed; NULL while the target runs
	VECTOR(struct binary *) all;
	struct string_set keys;
	VECTOR(struct binary *) by_key; // by the key's id
	struct binary *kernel, *unknown;
	size_t kept_by_sweep; // how many binaries and keys the last sweep left
};

void binary_set_init(struct binary_set *set, struct notes *notes);
void binary_set_deinit(struct binary_set *set);

static inline const struct arch *binary_set_arch(const struct binary_set *set)
{
	return set->past ? set->past->arch : arch_native();
}

// Whether the set has grown enough for a sweep to be worth its time.
bool binary_set_has_grown(const struct binary_set *set);
// Destroys the binaries that no stack has needed and that are not marked, and clears the marks.
void binary_set_sweep(struct binary_set *set);

// The binary that process `pid` mapped at `realtime_ns`, or NULL if that is generated code.
struct binary *binary_for_mapping(struct binary_set *set, pid_t pid,
				  const struct target_mapping *mapping, uint64_t realtime_ns);

// Only for binary_id().
uint32_t binary_define(struct binary_set *set, struct binary *binary);

// Defines the binary in the capture, if this is its first use.
static inline uint32_t binary_id(struct binary_set *set, struct binary *binary)
{
	return likely(binary->id) ? binary->id : binary_define(set, binary);
}
