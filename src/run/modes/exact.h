// The mode of `calls` and `branches`: follows a program instruction by instruction, and answers
// `sonde control` meanwhile.
#pragma once

#include "engine/exact/engine.h"
#include "exact/log/branch_log.h"
#include "run/control/server.h"
#include "run/mode.h"

struct exact_mode {
	struct run_mode mode;
	// The owner sets these, and frees the toggles. Of `log`, counting calls uses only those.
	bool counts_calls;
	struct exact_setup setup;
	struct branch_log_options log;

	bool has_refused; // part of the target did what the engine cannot follow, and ran natively

	// The rest is private.
	struct run_sink *sink; // NULL with the lbr engine
	struct control_server *control;
	bool toggle_has_run;
};

extern const struct run_mode_ops exact_ops;

// The number of branches in the capture.
uint64_t exact_mode_branches(const struct exact_mode *exact, const struct recording *recording);
