// Debug files from the debuginfod servers in $DEBUGINFOD_URLS, fetched in parallel in the
// background. Use each download from one thread at a time.
#pragma once

#include "base/build_id.h"

struct download;

struct downloaded {
	struct elf_file *debug, *supplement; // owned; NULL if no server has one with that build id
	int failure; // errno value; 0 unless a server failed to answer
};

// Fetches the debug file with `debug_id` and the supplement that it needs. If that id is empty, it
// fetches only the one with `supplement_id`. NULL if there is nothing to ask for, or no server.
struct download *download_start(struct build_id debug_id, struct build_id supplement_id);
bool download_has_ended(const struct download *download);
// Waits for its end, and destroys it.
struct downloaded download_finish(struct download *download);
// A transfer that has begun goes on into debuginfod's cache, for as long as sonde runs.
void download_abandon(struct download *download);

// Whether a debuginfod server is named, and downloads are not cancelled. Safe in any thread.
bool image_may_download(void);
// Makes debuginfod downloads, current and future, give up within a second. Safe in any thread.
void image_cancel_downloads(void);
