#include "record/syscalls/call_filter.h"

#include "syscall/decode.h"

void call_filter_deinit(struct call_filter *filter)
{
	vector_free(&filter->hidden_pids);
	vector_free(&filter->paths);
}

bool call_filter_wants_event(const struct call_filter *filter, pid_t pid, uint64_t time_ns)
{
	vector_for_each(hidden, &filter->hidden_pids) {
		if (*hidden == pid)
			return false;
	}
	return time_ns >= filter->delay_ns;
}

bool call_filter_needs_results(const struct call_filter *filter)
{
	return filter->failures_only || filter->min_duration_ns || filter->min_depth ||
	       filter->paths.count;
}

bool call_filter_wants_call(const struct call_filter *filter, const struct syscall_call *call,
			    uint64_t duration_ns, size_t depth)
{
	if (duration_ns < filter->min_duration_ns || depth < filter->min_depth)
		return false;
	if (filter->failures_only && !(call->returned && syscall_failed(call->result)))
		return false;
	vector_for_each(glob, &filter->paths) {
		if (syscall_has_path(call, *glob))
			return true;
	}
	return !filter->paths.count;
}
