// Reads a jitdump file, to which a JIT compiler keeps appending timestamped records of the code
// that it loads and moves. Linux's tools/perf/Documentation/jitdump-specification.txt has the
// format. Use it from one thread.
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "image/code_log.h"
#include "image/location.h"

// How the writer's timestamps relate to sonde's monotonic clock, at one moment.
struct jitdump_clock {
	uint64_t now_ns, realtime_ns;
	uint64_t offset_ns; // the writer's CLOCK_MONOTONIC minus ours, modulo 2^64
	uint64_t counter; // the CPU's, at `now_ns`
	double ns_per_count;
};

// Fills in a clock. The counter's members are needed only if `uses_counter`.
typedef void jitdump_clock_reader(void *context, bool uses_counter, struct jitdump_clock *ret);

// Whether the addresses in a line table are beyond those of its code, by the size of an ELF header.
enum jitdump_shift {
	JITDUMP_SHIFT_UNKNOWN,
	JITDUMP_UNSHIFTED,
	JITDUMP_SHIFTED,
};

struct jitdump {
	struct code_log log;
	uint64_t complete_ns; // the log lacks nothing up to this time
	uint64_t modified_ns; // when the file last changed, or a little earlier
	bool is_unfinished; // the file ends inside a record
	bool is_buffered; // a record has reached the file well after its time
	const char *fault; // static; why the rest of the file is ignored, or NULL

	// The rest is private.
	int fd;
	uint64_t born_ns;
	jitdump_clock_reader *read_clock;
	void *context;
	uint64_t offset; // of the next record; 0 until the header has been read
	uint64_t created; // the header's timestamp, by which a rewritten file is noticed
	uint64_t read_ns, latest_ns; // of the previous refresh, and of the latest record
	bool uses_counter;
	uint64_t lines_at, lines_for; // the latest line table's offset, and the address of its code
	enum jitdump_shift line_shift; // of the first table that showed it
	struct buffer scratch;
};

// The PID in a path that ends in jit-PID.dump, or else 0. A compiler announces its file by mapping
// it as executable.
pid_t jitdump_pid_in_path(const char *path);

// Takes `fd`. Records from before `born_ns` are another process's. Nothing is read before the first
// refresh.
struct jitdump *jitdump_create(int fd, uint64_t born_ns, jitdump_clock_reader *read_clock,
			       void *context);
void jitdump_destroy(struct jitdump *dump);

// Logs the records added since the last call.
void jitdump_refresh(struct jitdump *dump);

// The entry's function and, if the file has them, the source file and line of `address`.
void jitdump_locate(struct jitdump *dump, const struct code_entry *entry, uint64_t address,
		    struct location *ret);
// Gets the file's copy of some of the entry's code. False if it has none.
bool jitdump_read_code(const struct jitdump *dump, const struct code_entry *entry, uint64_t address,
		       void *out, size_t size);
