// Puts the programs of kernel/ into the kernel. They stay there only while we hold descriptors, so
// they go when sonde does, however it ends.
#pragma once

#include "engine/bpf/batch.h"
#include "engine/bpf/protocol.h"
#include "syscall/selection.h"

struct seed {
	uint32_t key, role;
};

struct seed_list {
	struct seed *items; // a VECTOR
	size_t count, capacity;
};

// Zeroed, it holds nothing.
struct programs {
	struct bpf_object *object;
	struct batch batch;
	volatile struct control *control;
	int ring_fd; // the object's
};

// Whether we may use BPF at all. It takes microseconds.
MUST_USE struct error *programs_check_privilege(void);
// Loads and attaches them. They follow no task before programs_greet().
MUST_USE struct error *programs_init(struct programs *programs, const struct settings *settings,
				     const struct syscall_selection *selection,
				     const struct seed_list *seeds);
MUST_USE struct error *programs_add_seed(const struct programs *programs, struct seed seed);
// Makes the call that tells them who we are. They answer with an EVENT_GREETING.
void programs_greet(const struct settings *settings);
void programs_deinit(struct programs *programs);
