// `sonde top` on a recording that is going on.
#pragma once

#include "cli/options/sampling.h"
#include "view/top/terminal.h"

struct top_target {
	char **command; // or NULL
	struct scope scope;
	struct sampling sampling;
	const char *save_path;
	bool is_implied; // the user named none, so it is the machine
};

// Returns the exit status. The caller frees what is left in the target.
int top_live(struct top_target *target, struct terminal *terminal);
