// The state of one retry; see retry.h.
#pragma once

#include "base/util.h"

struct system_call {
	uint64_t number, args[6];
};

struct retry {
	pid_t pid, tid;
	struct system_call call; // the original
	uint64_t started_ns;
	int64_t result; // what the original returns if the retry ends here
	uint64_t deadline_ns; // if not 0: the current step has to be interrupted then
	uint64_t progress_ns; // when something was last seen to be transferred; else 0

	// The rest is private.
	const struct retry_rule *rule;
	uint64_t goal; // how much the original would have waited for
	uint64_t expected; // how much the current step should transfer
	uint64_t vtime_ns; // a raw terminal's VTIME; else 0
	uint64_t length_address; // if not 0: the msg_len of the message that this step completes
	bool peeks;
};
