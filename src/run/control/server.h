// Carries out what `sonde control` asks of a running `calls` or `branches`. A request is a word,
// and after "kill" perhaps the ids of processes. The reply starts with "ok " or "no ".
#pragma once

#include "run/recording.h"

struct control_server;

// Borrows `recording`, which has an exact engine. If it cannot listen, it adds a note and returns
// NULL.
struct control_server *control_server_create(struct recording *recording);
void control_server_destroy(struct control_server *server);
// Call it often.
void control_server_serve(struct control_server *server);
