// Tests what perf events can do here. A counter can open and never fire, so it counts as present
// only once it has delivered. A trial runs on the calling thread, for at most 20 ms of CPU time.
#pragma once

#include "perfabi/event_spec.h"

// NULL unless all perf events are denied or missing.
MUST_USE struct error *probe_access(void);
// NULL if a sample of cycles arrived.
MUST_USE struct error *probe_cycles(void);
// NULL if a sample held branch records. Gives their number.
MUST_USE struct error *probe_branches(uint64_t *ret_depth);
// The same, but it probes access and cycles first, so that the error names the first missing thing.
MUST_USE struct error *probe_branch_hardware(uint64_t *ret_depth);
// NULL if a sample of this event, with its period and branch filter, held branch records.
MUST_USE struct error *probe_branch_event(struct perf_event_attr attr,
					  const struct event_code *code);
// NULL unless the kernel refuses these PERF_SAMPLE_BRANCH_* bits for the event.
MUST_USE struct error *probe_branch_filter(const struct event_spec *spec, uint64_t filter);
// NULL if the timer gave a sample. If `ret_kernel_address` is not NULL, the sample must have a
// kernel callchain, and its innermost address is returned.
MUST_USE struct error *probe_timer(uint64_t *ret_kernel_address);
// NULL if we may measure all tasks of a CPU. The trial itself measures none.
MUST_USE struct error *probe_whole_cpu(void);

// NULL unless a trial shows that the event cannot be counted, or cannot be sampled. The error's
// cause is a phrase to follow the event's name. An event need not occur during the trial to pass:
// `ret_count`, which may be NULL, gets how often it did.
MUST_USE struct error *probe_event(const struct event_spec *spec, bool sampling,
				   uint64_t *ret_count);

// Whether asking for build ids leaves other events unaffected. Many kernels since 5.12 build one
// mapping record for all events, and once an event has asked for a build id, leave that flag set
// for the rest. Another profiler then takes a device and an inode for a build id, and loses the
// file's symbols. Use it from one thread.
bool probe_private_build_ids(void);
