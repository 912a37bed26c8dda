// Converts decoded perf records for the recorder, or feeds them to it. The live engine and the
// importer both use it, so importing a recording from real hardware tests the live code too. Use it
// from the recording thread.
#pragma once

#include "perfabi/records.h"
#include "record/recorder.h"

// The task that a record is about, and its time since the start of the capture.
struct task_time task_time_from_perf(const struct recorder *recorder,
				     const struct perf_record *record);

// Handles the record of a mapping, rename, exec, fork, exit, loss or throttling. It ignores others.
void perf_feed_change(struct recorder *recorder, const struct perf_record *record);

// A sample's stack, which borrows from the sample and from `registers`. If `arch` is NULL, the
// registers and the copy of the user stack are left out.
struct raw_stack raw_stack_from_perf(const struct perf_sample *sample,
				     const struct perf_event_attr *attr, const struct arch *arch,
				     struct registers *registers);
// All of a sample but its stack. `event` is an id in the capture.
struct capture_sample sample_from_perf(struct recorder *recorder, struct thread *thread,
				       uint32_t event, const struct perf_record *record);

// A sample's branch stack, without its unused slots. The branches last until the next call.
struct branch_excerpt excerpt_from_perf(struct recorder *recorder,
					const struct perf_event_attr *attr,
					const struct perf_record *record);
// Writes the sample's branch stack, if it has one, as a separate excerpt.
void perf_feed_branches(struct recorder *recorder, struct thread *thread,
			const struct perf_event_attr *attr, const struct perf_record *record);
