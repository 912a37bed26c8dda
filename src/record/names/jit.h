// The frames in the code that one process generates as it runs. Its jitdump file and its perf map
// name them. New code replaces old at the same addresses, and the files may say so late, so a frame
// stands for an address during some time, and its name may wait until the process ends. Use it from
// the recording thread.
#pragma once

#include "record/names/places.h"
#include "record/notes.h"
#include "target/procfs/proc.h"
#include "unwind/table.h"

// What all processes share. Start it zeroed but for `notes`, `start_ns` and the writer of `places`.
struct jit_host {
	struct notes *notes; // borrowed
	const uint64_t *start_ns; // borrowed; the monotonic time at time 0
	bool names_at_once; // names are shown while recording, so no frame waits for evidence
	struct places places;
	struct string_set labels; // of regions
};

void jit_host_deinit(struct jit_host *host);

// A mapping of generated code, with all that it has grown or been split into. Its nameless code is
// one function.
struct jit_region {
	uint64_t start, size;
	uint32_t label; // in the host's set; or 0 for a mapping with no name
	uint32_t number; // if it has no label: from 1, in order of mapping
};

static inline uint64_t jit_region_key(const struct jit_region *region)
{
	return key_pair(region->label, region->number);
}

struct jit;

// Call it while the process lives. A process forked from `parent`, which may be NULL, has the
// parent's names for the code that it inherited. `born_ns` is on the monotonic clock, or 0.
struct jit *jit_create(struct jit_host *host, pid_t pid, struct jit *parent, uint64_t born_ns);
// For a process of an imported recording. It has no unwind table, and its code gets no names.
struct jit *jit_create_nameless(struct jit_host *host, const struct jit *parent);
// Adds a user, such as a copy of the process. Returns `jit`, which may be NULL.
struct jit *jit_retain(struct jit *jit);
// The last user should call it after the process has ended, when its files are complete.
void jit_release(struct jit *jit);

// Takes note of an executable mapping that holds no ELF file, and returns its region. `old` is the
// region that had its addresses, or NULL.
struct jit_region jit_map(struct jit *jit, const struct target_mapping *mapping,
			  const struct jit_region *old);

struct unwind_table *jit_table(struct jit *jit);
// Call it before looking up the frames of an event at `time_ns`. It makes no system call.
void jit_set_time(struct jit *jit, uint64_t time_ns);
// For an engine that meets each piece of code only once, and names it later. Call it soon after
// `met_ns`. It returns the time by which to name the code. Both are on the monotonic clock.
uint64_t jit_date_code(struct jit *jit, uint64_t address, uint64_t met_ns);

// These define what they return in the capture, if it is new.
uint32_t jit_image_id(struct jit *jit);
uint32_t jit_frame_id(struct jit *jit, const struct jit_region *region, uint64_t address,
		      bool is_return);

// Names the frames that wait for evidence, by what is known now. `jit` may be NULL.
void jit_name_frames(struct jit *jit);
