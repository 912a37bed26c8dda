// Decodes the records that the kernel's perf events write, wherever the bytes come from. The
// layout is that of perf_event_open(2), and depends on the event's attributes.
#pragma once

#include <linux/perf_event.h>

#include "arch/arch.h"
#include "base/build_id.h"

// Of Linux 6.19, and so missing from most headers.
#define PERF_ABI_RECORD_CALLCHAIN_DEFERRED 22
#define PERF_ABI_CONTEXT_USER_DEFERRED ((uint64_t)-640)

struct perf_sample {
	uint64_t ip, period;
	uint64_t count; // with PERF_SAMPLE_READ: that of the event, or of its group's leader
	bool in_kernel, in_guest;
	struct span callchain; // 64-bit addresses and PERF_CONTEXT_* marks
	struct span branches; // see perf_sample_branch()
	uint64_t branch_index; // the hardware's slot for the newest one; UINT64_MAX if unknown
	uint64_t register_abi; // PERF_SAMPLE_REGS_ABI_*
	struct span registers;
	struct span stack; // the part that the kernel could copy
	uint64_t stack_room; // the size of the field that holds the copy
};

struct perf_mmap {
	uint64_t start, size, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id; // in place of the four above
	const char *path;
	bool is_data; // it cannot be executed
};

// Its spans and strings are borrowed from the bytes.
struct perf_record {
	uint32_t type; // PERF_RECORD_*
	uint32_t pid, tid, cpu;
	uint64_t time_ns;
	union {
		struct perf_sample sample;
		struct perf_mmap mmap; // MMAP and MMAP2
		struct {
			const char *name;
			bool is_exec;
		} comm;
		struct {
			uint32_t pid, tid;
		} parent; // FORK, where the record's own pid and tid are the child's
		uint64_t lost; // LOST and LOST_SAMPLES
		struct {
			uint64_t cookie;
			struct span frames; // 64-bit addresses, innermost first
		} deferred; // CALLCHAIN_DEFERRED
	};
};

// All zeroes if `record` is too short to have one.
static inline struct perf_event_header perf_record_header(struct span record)
{
	struct perf_event_header header;
	struct reader r = reader_at(record, 0);
	reader_copy(&r, &header, sizeof(header));
	return header;
}

// `bytes` is one record, with its header. Of a type that is not listed above, only the common
// fields are decoded. False if the record is too short for what it should hold.
bool perf_record_decode(const struct perf_event_attr *attr, struct span bytes,
			struct perf_record *ret);

// Which event wrote a record, and so which attributes decode it. All the events that it may be from
// must have PERF_SAMPLE_IDENTIFIER and sample_id_all. 0 if the record is too short.
uint64_t perf_record_identifier(struct span bytes);

// The same for events that keep the id where `attr` has it. 0 if the record has no id.
uint64_t perf_record_event_id(const struct perf_event_attr *attr, struct span bytes);

// The user registers of a sample whose event asked for those in `mask`. False if it has no pc.
bool perf_sample_registers(const struct perf_sample *sample, const struct arch *arch, uint64_t mask,
			   struct registers *ret);

// The part of the callchain that has this PERF_CONTEXT_* mark, innermost first.
struct span perf_sample_frames(const struct perf_sample *sample, uint64_t context);

// Whether the user part of the callchain comes in a later record, which has the same cookie.
bool perf_sample_is_deferred(const struct perf_sample *sample, uint64_t *ret_cookie);

static inline size_t perf_sample_branch_count(const struct perf_sample *sample)
{
	return sample->branches.size / sizeof(struct perf_branch_entry);
}

// Number 0 is the newest. A slot that the CPU has not used yet goes from 0 to 0.
struct perf_branch_entry perf_sample_branch(const struct perf_sample *sample, size_t index);
