// The output of `sonde events`: a line or a JSON object for each event, as its trial ends.
#pragma once

#include "base/json.h"
#include "run/doctor/findings.h"
#include "view/text/output.h"
#include "view/text/text.h"

struct event_list {
	struct output out;
	struct screen screen;
	bool is_json;
	size_t count; // start it at 0
	struct json json; // private
};

void event_list_add(struct event_list *list, const struct event_finding *event);
void event_list_end(struct event_list *list);
