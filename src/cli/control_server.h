// Carries out what `sonde control` asks of a running `calls` or `branches`, for its owner or root.
#pragma once

#include "cli/run.h"

struct control_server {
	struct run *run; // borrowed
	int fd; // owned; -1 if there is none
	uint64_t polled_ns;
	unsigned dumps;
	// A dump that waits for names, while the target runs on. Other requests wait behind it.
	int dump_client; // owned; valid while `dump_since_ns` is not 0
	uint64_t dump_since_ns;
	uint32_t dump_last_frame; // as of the request
};

// A failure costs the run only a note.
void control_server_init(struct control_server *server, struct run *run);
// It may be called again.
void control_server_deinit(struct control_server *server);
// Call it often.
void control_server_serve(struct control_server *server);
