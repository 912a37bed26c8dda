// The interface of a language runtime: code that understands an interpreter, a JIT compiler or a
// scheduler in the target. docs/internals/runtimes.md explains the design.
//
// A runtime has two parts. A struct runtime_file is what is known of the file that holds its code,
// such as libjvm.so, and all processes share it. A struct runtime belongs to one process. Each is
// the first member of the runtime's own struct. The recording thread makes all calls but one.
//
// Nothing that is read from a target can be trusted: it may be stale, half-written or hostile.
#pragma once

#include "runtime/frames.h"
#include "runtime/memory.h"
#include "runtime/request.h"

// What the runtimes of one recording share.
struct runtime_host {
	struct script_functions functions;
	// Stores a warning in the capture, once for each text.
	void (*note)(void *context, const char *text);
	void *context;
};

struct runtime_file {
	const struct runtime_ops *ops;
	struct image *image; // borrowed
	// Owned. If set, the file is of a version or a build that is not supported, and this says
	// so, with the remedy. Its processes then have only native frames.
	char *refusal;
};

struct runtime {
	const struct runtime_file *file;
	struct runtime_host *host;
	uint64_t bias; // a run-time address minus the file's address for the same byte
};

// One thread at one instant. All of it is borrowed for the call.
struct runtime_stack {
	const struct unwind_request *request; // the thread's registers and the process's mappings
	struct stack_copy copy; // its stack, and what else was copied at that instant
	// The process as it is now, which may be milliseconds later or after its end.
	struct target_memory *memory;
	bool is_stopped; // the thread has not run since, so all that only it changes is current
	// Its id in its own PID namespace, and the pointer to its thread-local storage. They are 0
	// if unknown, as they may be for a thread that has not been stopped.
	uint32_t inner_tid;
	uint64_t thread_pointer;
	struct span payload; // what a BPF program added for a struct runtime_request
	struct frame_list *list; // the frames so far
};

// The frame that a walk has reached, but not yet listed.
struct frame_cursor {
	struct registers registers; // beyond the innermost frame, only some are known
	bool is_return; // the pc follows a call, and is not where the thread was interrupted
};

enum step_result {
	STEP_TO_CALLER,
	STEP_WHOLE, // the frame was the thread's outermost one
	STEP_TRUNCATED,
};

struct runtime_ops {
	const char *language; // in lower case
	// For a runtime that reads its heap after the event: how long a stack may wait for that.
	uint64_t max_lag_ns;
	bool suits_imports; // it reads a running process only if it is given a thread pointer
	// It maps parts of its own file again elsewhere, and those are not further runtimes.
	bool remaps_its_code;

	// Returns NULL unless the file holds this runtime. It sees every file that a target maps,
	// so it must say no within microseconds.
	struct runtime_file *(*probe)(struct image *image);
	// Optional. Frees what the file's own struct points to.
	void (*release)(struct runtime_file *file);
	// Optional. Whether a function in that file is part of the runtime itself, and not of a
	// library that was linked with it. Readers fold such frames into the script frames around
	// them. `name` is mangled, or NULL. The naming thread calls this.
	bool (*owns_function)(const char *name);

	// A process has mapped the file, or was forked from one that had. It may not have
	// initialised the runtime yet. Returns a struct that starts with a copy of `base`.
	struct runtime *(*attach)(const struct runtime *base);
	// The process has ended or called exec. Frees the struct.
	void (*detach)(struct runtime *runtime);
	// Optional. Fills in its part of what BPF programs are to copy with the process's stacks.
	void (*request)(const struct runtime *runtime, struct runtime_request *request);

	// Optional, as a pair. Whether the runtime, and not the unwinder, must find the caller of
	// the code at `address`. It is asked about every frame, and must not read the stack.
	bool (*claims)(struct runtime *runtime, struct runtime_stack *stack, uint64_t address,
		       bool is_generated);
	// Adds the frames for the claimed code at the cursor, innermost first, and moves the cursor
	// to the caller. It must prove that caller, or else end the walk.
	enum step_result (*step)(struct runtime *runtime, struct runtime_stack *stack,
				 struct frame_cursor *cursor);
	// Optional. Changes the list once the walk has ended, as by inserting script frames.
	void (*complete)(struct runtime *runtime, struct runtime_stack *stack);
};

// Names for frames that are not functions of a script.
#define SCRIPT_UNKNOWN "[unknown]" // there is a script frame here, but it could not be proven
#define SCRIPT_COLLECTOR "[garbage collector]"
#define SCRIPT_COMPILER "[compiler]"

// Reads a word as it was at the event. If the copy lacks it, the list says so, and the engine may
// then get a larger copy.
static inline bool runtime_stack_load(struct runtime_stack *stack, uint64_t address, uint64_t *ret)
{
	if (likely(stack_load(&stack->copy, address, ret)))
		return true;
	stack->list->missing = address;
	return false;
}

// The cursor's frame, as one of native code.
struct unwind_frame runtime_native_frame(const struct runtime_stack *stack,
					 const struct frame_cursor *cursor);
// Moves the cursor to a return address, with these two registers and no others. It removes the
// signature of pointer authentication from `pc`.
void runtime_return_to(const struct runtime_stack *stack, struct frame_cursor *cursor, uint64_t pc,
		       uint64_t sp, uint64_t fp);

// Interns a function in the runtime's language. `model` needs no language, and is only borrowed.
const struct script_function *runtime_function(const struct runtime *runtime,
					       struct script_function model);

static inline const struct script_function *runtime_marker(const struct runtime *runtime,
							   const char *name)
{
	return runtime_function(runtime, (struct script_function){ .name = name });
}

static inline void runtime_note(const struct runtime *runtime, const char *text)
{
	runtime->host->note(runtime->host->context, text);
}
