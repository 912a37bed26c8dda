// Loads and attaches an engine's BPF programs through libbpf. They stay in the kernel only while
// sonde holds their descriptors, so they go away with sonde however it ends. One thread at a time
// may use this module.
#pragma once

#include "base/error.h"
#include "base/reader.h"
#include "base/vector.h"
#include "bpf/object.h"
#include "bpf/protocol.h"

// Zeroed, it holds nothing.
struct programs {
	struct bpf_object *object;
	struct object_loader *loader; // until the programs are loaded
	VECTOR(struct bpf_link *) links;
	volatile struct program_control *control;
	int ring_fd; // owned by the object
};

// Checks that this process may use BPF at all, which takes microseconds.
MUST_USE struct error *programs_check_privilege(void);
// `target_count` is the number of targets that are known so far.
MUST_USE struct error *programs_open(struct programs *programs, struct program_objects objects,
				     const struct program_settings *settings, size_t target_count);
// These two are for use between opening and loading. `section` holds an engine's own settings.
MUST_USE struct error *programs_configure(const struct programs *programs, const char *section,
					  const void *settings, size_t size);
void programs_leave_out(const struct programs *programs, const char *name);
MUST_USE struct error *programs_load(struct programs *programs);
// The descriptors of a program and of a map, which `programs` owns.
int programs_fd(const struct programs *programs, const char *name);
int programs_map_fd(const struct programs *programs, const char *name);
// Maps the first `size` bytes of the array map `name`. The caller unmaps them.
MUST_USE struct error *programs_mmap(const struct programs *programs, const char *name, size_t size,
				     void **ret);
// For a map whose keys and values have 32 bits.
MUST_USE struct error *programs_store(const struct programs *programs, const char *name,
				      uint32_t key, uint32_t value);
// Attaches the programs that belong to a tracepoint.
// The programs follow no task until the engine has made the handshake. See kernel/threads.h.
MUST_USE struct error *programs_attach(struct programs *programs);
void programs_detach(struct programs *programs);
// How often the kernel skipped a program, for any task, because it was already running on that CPU.
uint64_t programs_skipped_runs(const struct programs *programs);
void programs_deinit(struct programs *programs);
