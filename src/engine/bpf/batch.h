// Loads the programs of an object side by side, since the verifier is most of sonde's start.
//
// libbpf would load them one after another, and read all the kernel's types again to find their
// tracepoints. So it only links them, and gets a stub to load in place of each.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/reader.h"
#include "base/vector.h"
#include "engine/bpf/kernel_types.h"

struct batch_program {
	const char *name; // the object's
	struct bpf_insn *code; // owned
	size_t length;
	struct bpf_prog_load_opts options;
	int fd, link_fd; // owned, or negative
};

// Zeroed, it holds nothing.
struct batch {
	VECTOR(struct batch_program) programs;
};

// In place of bpf_object__open_mem(). One thread at a time may open and load.
struct bpf_object *batch_open(struct span elf, const struct bpf_object_open_opts *options);

// These two set errno if they fail, and then `*ret_culprit` if one program is to blame.
bool batch_load(struct batch *batch, struct bpf_object *object, const struct kernel_types *types,
		const char **ret_culprit);
bool batch_attach(struct batch *batch, const char **ret_culprit);

void batch_detach(struct batch *batch);
// How often the kernel skipped a program because it was running already, for any task.
uint64_t batch_skipped(const struct batch *batch);
void batch_deinit(struct batch *batch);
