// Hardware counters can open and never fire, so one counts as present only once it has delivered.
// Each trial runs on the calling thread, for 20 ms of its CPU time at most.
#pragma once

#include "perfabi/event_spec.h"

// NULL unless perf events as such are denied or missing.
MUST_USE struct error *probe_access(void);
// NULL if a sample of cycles arrived.
MUST_USE struct error *probe_cycles(void);
// NULL if a sample held branch records. Gives their number.
MUST_USE struct error *probe_branches(uint64_t *ret_depth);
// The same, after the trials that it builds on, so that the cause is the first that is missing.
MUST_USE struct error *probe_branch_hardware(uint64_t *ret_depth);
// NULL if a sample of this event, with its period and its choice of branches, held some.
MUST_USE struct error *probe_branch_event(struct perf_event_attr attr,
					  const struct event_code *code);
// NULL unless the kernel refuses these PERF_SAMPLE_BRANCH_* bits for the event.
MUST_USE struct error *probe_branch_filter(const struct event_spec *spec, uint64_t filter);
// NULL if the timer gave a sample. Unless `ret_kernel_address` is NULL, that has to be of the
// kernel, with its frames.
MUST_USE struct error *probe_timer(uint64_t *ret_kernel_address);
// NULL if we may measure all tasks of a CPU. It measures none.
MUST_USE struct error *probe_whole_cpu(void);

// NULL unless the trial shows that the event cannot be counted, or cannot be sampled. The cause is
// a phrase that follows its name. A trial cannot make every event happen: `ret_count`, which may be
// NULL, gets how often this one did.
MUST_USE struct error *probe_event(const struct event_spec *spec, bool sampling,
				   uint64_t *ret_count);
