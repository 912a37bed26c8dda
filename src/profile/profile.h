// The samples of one or more captures, summed per stack and thread: what every view starts from.
//
// An id is an index into a table, and item 0 of each table stands for "none". Images, functions and
// tasks are shared by all the captures. A stack's parent and a place's outer place have smaller
// ids, so one pass in either direction replaces a recursive walk. The profile owns all its strings.
// Once loaded, it may be read from any thread.
#pragma once

#include "base/string_set.h"
#include "capture/account.h"
#include "capture/reader.h"
#include "profile/exact/exact.h"
#include "profile/key.h"
#include "profile/timeline.h"

struct sum {
	uint64_t samples; // or whatever else the measure's items are
	uint64_t weight; // in the measure's unit
	uint64_t waiting_samples, waiting_weight; // the part of those that was off the CPU
};

static inline void sum_add(struct sum *sum, struct sum more)
{
	sum->samples += more.samples;
	sum->weight += more.weight;
	sum->waiting_samples += more.waiting_samples;
	sum->waiting_weight += more.waiting_weight;
}

static inline struct sum sum_waiting(struct sum sum)
{
	return (struct sum){ sum.waiting_samples, sum.waiting_weight };
}

static inline struct sum sum_running(struct sum sum)
{
	return (struct sum){ sum.samples - sum.waiting_samples, sum.weight - sum.waiting_weight };
}

// Shares go by weight: at a fixed frequency, one sample may stand for more cycles than another.
static inline double sum_percent(struct sum part, struct sum whole)
{
	if (whole.weight)
		return 100 * (double)part.weight / (double)whole.weight;
	return whole.samples ? 100 * (double)part.samples / (double)whole.samples : 0;
}

// Orders the heavier sum first.
static inline int sum_compare(struct sum a, struct sum b)
{
	return COMPARE(b.weight, a.weight) ?: COMPARE(b.samples, a.samples);
}

struct profile_image {
	uint32_t kind; // enum capture_image_kind
	const char *path;
	const char *name; // the last part of the path
	const char *label; // the name, or more where two images share it
	struct build_id build_id;
	uint32_t checksum; // as in struct capture_image
	const char *language; // NULL unless it is a script image
};

// A function of the source code: its inlined copies and its real one are the same function.
struct profile_function {
	uint32_t image;
	const char *name; // demangled, or IMAGE+0xSTART
	const char *mangled; // NULL in code without a name
	// FILE:LINE, if its image has others of that name; else NULL. That of a script has the line
	// only if its file has others.
	const char *qualifier;
	uint64_t start; // 0 if it was only seen inlined
	const char *file; // where it is declared; NULL if unknown
	uint32_t line;
	const char *language; // of a script, or "go"; NULL for other native code
	bool is_runtime; // part of an interpreter or a virtual machine
	// Of a script that has a file: enough of the path's end to tell it from the other scripts.
	const char *short_file;
};

// Function 1 is no code: it stands for the missing outer frames of a truncated stack.
#define PROFILE_TRUNCATED 1

// One level of inlining at an address.
struct profile_place {
	uint32_t function;
	uint32_t outer; // the place that this one was inlined into, or 0
	uint64_t address; // 0 in a script
	const char *file; // NULL if unknown
	uint32_t line;
	bool is_return; // the address follows the call that the place is about
};

// The stacks below CAPTURE_ROOT_LIMIT are the roots, as in a capture. All others have a place.
struct profile_stack {
	uint32_t parent;
	uint32_t place; // the innermost one
};

// The place that gets a stack's Self in tables.
struct self_place {
	uint32_t place;
	uint32_t innermost; // of the same frame; it differs if a function was inlined into `place`
};

struct wait_side {
	uint32_t stack, task;
	struct self_place self;
};

// The kind of waker of a wait that outlasted its capture.
#define WAKER_NONE_YET CAPTURE_WAKER_LIMIT

// The two sides of an entry's waits; see profile/waits.h.
struct profile_wait {
	struct wait_side waiter;
	// These two are zeroed unless wakers are kept. A waker that is not a thread has a
	// pseudo-task with id 0, and one without a user stack has an outermost pseudo-frame.
	struct wait_side waker;
	uint32_t waker_kind; // enum capture_waker, or WAKER_NONE_YET
};

// The samples that have all of these in common.
struct profile_entry {
	uint32_t stack; // never a root
	uint32_t task;
	uint32_t cpu; // 0 unless the request has `keep_cpus`
	uint32_t wait : 31; // 0 unless they are all waiting, and the scheduler timed the waits
	uint32_t is_waker : 1; // the stack and the task are those of the wait's waker
	struct sum sum;
	uint64_t calls; // that made this stack, where they were counted
};

// What a capture is to be known by besides its own metadata, such as service=billing. The label
// "host" takes the place of the host that the capture names.
struct label {
	const char *key, *value;
};

struct labels {
	struct label *items; // a VECTOR
	size_t count, capacity;
};

struct profile_capture {
	struct capture_meta meta;
	struct labels labels;
};

// A thread, for as long as its names stay the same. The first members are as in the capture.
struct profile_task {
	uint32_t pid, tid;
	const char *comm, *process_comm, *program;
	const char *host; // one id stands for different threads on different hosts
};

struct profile_event {
	const char *name;
	uint64_t samples;
};

// What the captures say of themselves and of the chosen measure, whatever was selected from them.
struct profile_facts {
	VECTOR(struct profile_capture) captures; // in the order of their reading
	uint32_t version; // the highest
	struct capture_meta meta; // of the first
	bool commands_differ, hosts_differ;
	bool had_damaged_source; // a capture was imported from the sound part of a perf.data
	bool is_session; // the captures are the slices of a daemon
	bool has_wakes; // an event of some capture has them
	uint64_t min_wait_ns; // the highest of the captures
	bool keeps_wakers; // each wait has its waker
	bool shows_wakers; // the entries are the selected waits, under their wakers
	bool has_folded_frames; // a runtime's own frames were left out of some stack
	struct exact_facts exact;
	struct measure measure; // the chosen one; its rate is 0 if the captures differ in that
	VECTOR(struct profile_event) events; // that were sampled, the chosen one included
	struct capture_totals totals;
	struct capture_end end; // summed by capture_end_add()
	struct unseen unseen; // `end.unseen_ns` by cause, as far as the captures split it
	struct sum all;
	VECTOR(const char *) notes;
	VECTOR(struct error *) damage; // why a capture stops early, for each one that does
};

struct profile {
	struct profile_facts facts;
	VECTOR(struct profile_image) images;
	VECTOR(struct profile_function) functions;
	VECTOR(struct profile_place) places;
	VECTOR(struct profile_stack) stacks;
	// By capture: one past its last stack. Captures share no stacks or places, and their
	// entries are in this order too.
	VECTOR(uint32_t) stack_limits;
	VECTOR(struct profile_task) tasks;
	VECTOR(struct profile_entry) entries; // the selected samples; item 0 is one like the rest
	VECTOR(struct profile_wait) waits;
	struct sum selected;
	struct exact_counts exact;
	struct timeline timeline;
	// With `keep_mappings`: in the order of their recording, with times as in the timeline.
	VECTOR(struct capture_mapping) mappings;
	struct string_set strings;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(profile)

// A capture's task in the profile's form. It borrows the capture's strings.
static inline struct profile_task profile_task_of(const struct capture *capture, uint32_t id)
{
	const struct capture_task *task = &capture->tasks.items[id];
	return (struct profile_task){ task->pid,	  task->tid,	 task->comm,
				      task->process_comm, task->program, capture->meta.host };
}

// The innermost place of a stack: where its samples were running.
static inline const struct profile_place *profile_leaf(const struct profile *profile,
						       uint32_t stack)
{
	return &profile->places.items[profile->stacks.items[stack].place];
}

// Of an entry that has a wait: the side that it is shown under.
static inline const struct wait_side *profile_wait_side(const struct profile *profile,
							const struct profile_entry *entry)
{
	const struct profile_wait *wait = &profile->waits.items[entry->wait];
	return entry->is_waker ? &wait->waker : &wait->waiter;
}

static inline bool profile_has_waker(const struct profile *profile,
				     const struct profile_entry *entry)
{
	return entry->wait && profile->facts.keeps_wakers;
}

// The innermost place of its stack, unless the entry has a wait.
static inline struct self_place profile_self(const struct profile *profile,
					     const struct profile_entry *entry)
{
	uint32_t leaf = profile->stacks.items[entry->stack].place;
	return entry->wait ? profile_wait_side(profile, entry)->self :
			     (struct self_place){ leaf, leaf };
}

// The part of the running samples that are only repeats of others, because sonde lowered the rate.
// It is less than 1.
static inline double profile_thinned_share(const struct profile *profile)
{
	uint64_t running = sum_running(profile->facts.all).samples;
	return running ? (double)MIN(profile->facts.end.thinned, running - 1) / (double)running : 0;
}

// Whether the filters left out no sample, and no part of one.
static inline bool profile_is_whole(const struct profile *profile)
{
	return !sum_compare(profile->selected, profile->facts.all);
}

static inline const struct profile_function *profile_function_at(const struct profile *profile,
								 uint32_t place)
{
	return &profile->functions.items[profile->places.items[place].function];
}

// The place in the real function, for one that may be inlined.
static inline uint32_t profile_outermost(const struct profile *profile, uint32_t place)
{
	while (profile->places.items[place].outer)
		place = profile->places.items[place].outer;
	return place;
}

static inline uint32_t profile_real_function(const struct profile *profile, uint32_t place)
{
	return profile->places.items[profile_outermost(profile, place)].function;
}

static inline bool profile_is_script(const struct profile *profile,
				     const struct profile_function *function)
{
	return profile->images.items[function->image].kind == CAPTURE_IMAGE_SCRIPT;
}

// Where a function is, for a column of images. A script's image would say only its language.
static inline const char *profile_where(const struct profile *profile,
					const struct profile_function *function)
{
	return function->short_file ?: profile->images.items[function->image].label;
}

// The same, with a script's qualifier, which then need not follow its name.
static inline const char *profile_where_exactly(const struct profile *profile,
						const struct profile_function *function)
{
	return function->short_file && function->qualifier ? function->qualifier :
							     profile_where(profile, function);
}

static inline bool profile_is_stub(const struct profile *profile, uint32_t function)
{
	return ends_with(profile->functions.items[function].name, "@plt");
}

static inline const struct measure_form *profile_form(const struct profile *profile)
{
	return profile->facts.measure.form;
}

static inline uint64_t profile_amount(const struct profile *profile, struct sum sum)
{
	return measure_amount(&profile->facts.measure, sum.samples, sum.weight);
}

// An entry's stack, without the frame that only names a system call.
static inline uint32_t profile_code_stack(const struct profile *profile, uint32_t stack)
{
	return profile_form(profile)->has_syscalls ? profile->stacks.items[stack].parent : stack;
}

// The place of code that gets an entry's Self, or 0 for a system call that has no stack.
static inline uint32_t profile_code_place(const struct profile *profile,
					  const struct profile_entry *entry)
{
	return entry->wait ? profile_self(profile, entry).place :
			     profile->stacks.items[profile_code_stack(profile, entry->stack)].place;
}
