// How the tracer process tells sonde of tasks, runs and logs; collector.h is the other end. If
// sonde is gone, every call returns at once. Private to this engine.
#pragma once

#include "engine/exact/channel.h"
#include "engine/exact/protocol.h"

struct feed {
	struct channel channel;
	const _Atomic uint64_t *logs_delivered; // in shared memory; sonde counts them
	uint64_t logs_sent;
	uint32_t last_id;
	bool wants_sp;
	bool is_readable; // the caller sets it from poll(2)
	bool has_command; // one came while we waited for a reply
	struct message command;
};

// What we need to know of the runs that sonde keeps for an address space.
struct fed_runs {
	struct feed *feed;
	uint32_t id;
	uint32_t lengths_count, open_streams;
	VECTOR(bool) logs_sp; // for each run: whether sp follows its id in a log
	struct id_map empty; // by address and kind
};

struct fed_stream {
	struct fed_runs *runs; // NULL while it is closed
	uint32_t id;
};

// Never blocks.
bool feed_next_command(struct feed *feed, struct message *ret);
// Answers a command, and takes `err`.
void feed_done(struct feed *feed, struct error *err, uint32_t result);
// Takes `err`.
void feed_failed(struct feed *feed, struct error *err);
void feed_ended(struct feed *feed);
// Given what tracer_detach_all() returned.
void feed_left_short(struct feed *feed, size_t count);

// Reports a birth or a death. Other stops are ignored.
void feed_stop(struct feed *feed, const struct stop *stop);
// `is_repeated`: the program will be run again, untraced.
void feed_exec(struct feed *feed, const struct stop *stop, bool is_repeated);
void feed_rename(struct feed *feed, const struct tracee *tracee, const char *comm);
// Has sonde take note of code that has appeared in the process.
void feed_mappings(struct feed *feed, const struct tracee *tracee);
// The process goes on natively. A refusal makes sonde's exit status 1; for any other gap, `why`
// is a clause as in conflict.h.
void feed_gap(struct feed *feed, const struct tracee *tracee, bool is_refusal, const char *why);

void fed_runs_init(struct fed_runs *runs, struct feed *feed);
// All its streams are closed.
void fed_runs_deinit(struct fed_runs *runs);
// Has sonde map the file that holds the logs. Returns 0, or a negative errno.
int feed_share(struct fed_runs *runs, int fd, uint64_t size);
// All its logs are delivered.
void feed_unshare(struct fed_runs *runs);
// Call it when code has been replaced.
void feed_new_code(struct fed_runs *runs);

// For a stopped tracee.
struct fed_stream feed_open(struct fed_runs *runs, struct tracee *tracee);
// These three are as in runs.h. The first returns where the lengths are in the pool.
uint32_t feed_lengths(const struct fed_stream *stream, const uint8_t *lengths, size_t count);
uint32_t feed_run(const struct fed_stream *stream, struct code_run run);
uint32_t feed_empty_run(const struct fed_stream *stream, uint64_t address,
			enum capture_branch_kind kind);
// Sends a copy of some of the stream's log.
void feed_words(const struct fed_stream *stream, const uint32_t *words, size_t count);
// Lends sonde a log in the shared file. Logs are delivered in order.
void feed_log(const struct fed_stream *stream, struct log_report log);
// These two are as in run_sink.h.
void feed_flush(const struct fed_stream *stream, bool drops);
void feed_close(struct fed_stream *stream);

// How many logs have yet to be delivered.
size_t feed_backlog(const struct feed *feed);
void feed_await_backlog(struct feed *feed, size_t most);
