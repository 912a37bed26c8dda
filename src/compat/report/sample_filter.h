// Attributes samples to applications as their slice's --separate setting says, and keeps those that
// the specification selects.
#pragma once

#include "compat/report/selection.h"

// Drops the entries of an event's profile that are not selected, and fills in the attributions of
// the rest. Returns whether the specification matched any entry, even one that -i or -e then
// dropped.
bool selection_filter_event(struct selection *selection, struct selected_event *event);

// The application that an image in the entry's stack is listed under.
const char *attribution_app(const struct attribution *attribution,
			    const struct profile_image *image);

// The same selection, for the samples of one capture as it is read, whatever their event. The
// filter borrows both arguments.
struct sample_filter *sample_filter_create(const struct selection *selection,
					   const struct op_setup *setup);
void sample_filter_destroy(struct sample_filter *filter);
bool sample_filter_passes(struct sample_filter *filter, const struct capture *capture,
			  const struct capture_sample *sample);
