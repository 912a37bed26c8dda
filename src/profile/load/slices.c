#include "profile/load/slices.h"

const char *capture_find_event(const struct capture *capture, const char *wanted)
{
	const char *found = NULL;
	for (size_t i = 1; i < capture->events.count; i++) {
		const char *name = capture->events.items[i].name;
		if (string_equal(name, wanted))
			return name;
		if (!found && starts_with(name, wanted) && strchr(":/", name[strlen(wanted)]))
			found = name;
	}
	return found;
}

// The slices of a request may include one that starts just after its time.
static bool has_samples_in_time(struct capture *capture, const struct filter *filter)
{
	for (struct capture_record record; capture_next_event(capture, &record);) {
		if (record.kind == CAPTURE_SAMPLE)
			return !filter->until_ns ||
			       capture->meta.realtime_ns + record.sample.time_ns < filter->until_ns;
	}
	return false;
}

const char *slices_choose_event(const struct profile_request *request, struct profile *profile)
{
	const char *similar = NULL;
	for (size_t i = request->paths.count; i--;) {
		const char *path = request->paths.items[i];
		AUTO(capture_cleanup) struct capture *capture = NULL;
		// A pipe can be read only once. The loader reports what cannot be opened.
		if (!string_equal(path, "-") && capture_is_at(path))
			error_destroy(capture_open(path, &capture));
		if (!capture || !has_samples_in_time(capture, &request->filter))
			continue;
		const char *name = request->event ? capture_find_event(capture, request->event) :
						    capture->events.items[1].name;
		name = string_set_intern(&profile->strings, name);
		if (name && (!request->event || string_equal(name, request->event)))
			return name;
		similar = similar ?: name;
	}
	return similar;
}
