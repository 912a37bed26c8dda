// What is known of a file with Go code: its version, and the few functions whose callers the
// unwinder cannot find by frame sizes. Private to this folder.
#pragma once

#include "base/map.h"
#include "runtime/go/layout.h"
#include "runtime/runtime.h"

// What differs between CPUs.
struct go_abi {
	const struct arch *arch;
	uint8_t g_register;
	uint8_t vfork_register; // holds the return address during vfork, if that is off the stack
	// What a call that a signal handler injects leaves above the callee's frame.
	uint8_t injected_size;
	uint8_t callback_sp_at; // in cgocallback's frame: g0's previous saved sp
	// In asmcgocall's frame on the system stack: the goroutine and the depth of its stack; or
	// else zero and the old sp.
	struct go_cgo_slots {
		uint8_t g_at, depth_at;
	} cgo, cgo_before_1_22;
	const char *tls_function; // has the offset of the current g in its code
	struct go_request (*read_tls_offset)(struct code function);
};

// NULL for another CPU.
const struct go_abi *go_abi_of(const struct arch *arch);

enum go_role {
	GO_SYSTEMSTACK, // calls a function on the system stack, and returns
	GO_MCALL, // leaves the goroutine for the system stack, and never returns
	GO_MORESTACK, // the same, from the prologue of a function that needs a larger stack
	GO_CALL_TO_C,
	GO_CALL_FROM_C,
	GO_INJECTED, // a signal handler has made the interrupted code call it
	GO_CLONE,
	GO_VFORK,
	// The rest are not claimed.
	GO_SCHEDULER, // runs only once the thread has let go of its goroutine
	GO_WORKER_CLOSURE, // what a background worker of the collector runs on the system stack
};

struct go_special {
	struct go_function function;
	enum go_role role;
};

typedef VECTOR(struct go_special) go_special_list;

// What the code shows about the stack at an address in a function that changes stacks.
struct go_switch_point {
	bool is_back; // the way to the return does not change stacks again
	// If the way from the entry could be followed: the frame's CFA, as a register plus offset.
	bool has_cfa;
	uint8_t cfa_register;
	int32_t cfa_offset;
};

DEFINE_MAP(switch_point_map, struct go_switch_point)

struct go_file {
	struct runtime_file base;
	const struct go_table *table;
	const struct go_abi *abi;
	bool is_tested_version;
	uint8_t curg_at, saved_lr_at;
	struct go_cgo_slots cgo;
	struct go_request tls; // in the file's addresses

	go_special_list claimed, evidence; // each by rising address
	// The return addresses above systemstack in a background worker, innermost first; or none.
	VECTOR(uint64_t) worker_stack;
	struct switch_point_map *switch_points; // filled as addresses are met
};

struct runtime_file *go_file_probe(struct image *image);
void go_file_release(struct runtime_file *base);

static inline const struct go_file *go_file_of(const struct runtime *runtime)
{
	return (const struct go_file *)runtime->file;
}

static inline const struct go_special *go_special_at(const go_special_list *list, uint64_t address)
{
	size_t after = partition_point(i, list->count, list->items[i].function.start <= address);
	const struct go_special *special = after ? &list->items[after - 1] : NULL;
	return special && address - special->function.start < special->function.size ? special :
										       NULL;
}

struct go_switch_point go_switch_point_at(const struct go_file *file,
					  const struct go_function *function, uint64_t pc);
// The address after the function's first instruction of this kind, or 0.
uint64_t go_address_after(const struct go_file *file, const struct go_function *function,
			  enum transfer_kind kind);
