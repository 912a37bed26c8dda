// The way from a decoded perf record to the recorder. The live engine and the importer both take
// it, so a recording from real hardware tests what runs live. Use it from the recording thread.
#pragma once

#include "perfabi/records.h"
#include "record/recorder.h"

// Who wrote a record, and when by the capture's clock.
struct task_event perf_feed_event(const struct recorder *recorder,
				  const struct perf_record *record);

// Takes a mapping, a name, a fork, an exit, a loss or a throttling, and ignores all else.
void perf_feed_change(struct recorder *recorder, const struct perf_record *record);

// A sample's stack, which borrows from the sample and from `registers`.
struct raw_stack perf_feed_stack(const struct perf_sample *sample,
				 const struct perf_event_attr *attr, const struct arch *arch,
				 struct registers *registers);
// All of a sample but its stack. `event` is an id in the capture.
struct capture_sample perf_feed_sample(struct recorder *recorder, struct thread *thread,
				       uint32_t event, const struct perf_record *record);

// A sample's branch stack, without its unused slots. The branches last until the next call.
struct branch_excerpt perf_feed_excerpt(struct recorder *recorder,
					const struct perf_event_attr *attr,
					const struct perf_record *record);
// Stores that, if there is any, as an excerpt of its own.
void perf_feed_branches(struct recorder *recorder, struct thread *thread,
			const struct perf_event_attr *attr, const struct perf_record *record);
