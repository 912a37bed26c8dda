// Carries out what `sonde control` asks of a running `calls` or `branches`, for its owner or root.
#pragma once

#include "cli/run.h"

struct control_server {
	struct run *run; // borrowed
	int fd; // owned; -1 if there is none
	uint64_t polled_ns;
	unsigned dumps;
};

// A failure costs the run only a note.
void control_server_init(struct control_server *server, struct run *run);
// It may be called again.
void control_server_deinit(struct control_server *server);
// Call it often.
void control_server_serve(struct control_server *server);
