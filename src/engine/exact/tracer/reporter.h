// How the tracer process tells sonde of tasks, runs and logs; collector.h is the other end. If
// sonde is gone, every call returns at once. Private to this engine.
#pragma once

#include "engine/exact/channel.h"
#include "engine/exact/protocol.h"

struct reporter {
	struct exact_channel channel;
	const _Atomic uint64_t *buffers_delivered; // in shared memory; sonde counts them
	uint64_t buffers_sent;
	uint32_t last_id;
	bool wants_sp;
	bool is_readable; // the caller sets it from poll(2)
	bool has_command; // one came while we waited for a reply
	struct channel_message command;
};

// What we need to know of the runs that sonde keeps for an address space.
struct reported_runs {
	struct reporter *reporter;
	uint32_t id;
	uint32_t lengths_count, open_streams;
	VECTOR(bool) logs_sp; // for each run: whether sp follows its id in a log
	struct id_map empty; // by address and kind
};

struct reported_stream {
	struct reported_runs *runs; // NULL while it is closed
	uint32_t id;
};

// Never blocks.
bool reporter_next_command(struct reporter *reporter, struct channel_message *ret);
// Answers a command, and takes `err`.
void reporter_done(struct reporter *reporter, struct error *err, uint32_t result);
// Takes `err`.
void reporter_failed(struct reporter *reporter, struct error *err);
void reporter_ended(struct reporter *reporter);
// Given what tracer_detach_all() returned.
void reporter_cut_short(struct reporter *reporter, size_t count);

// Reports a birth or a death. Other stops are ignored.
void reporter_stop(struct reporter *reporter, const struct stop *stop);
// `is_repeated`: the program will be run again, untraced.
void reporter_exec(struct reporter *reporter, const struct stop *stop, bool is_repeated);
void reporter_rename(struct reporter *reporter, const struct tracee *tracee, const char *comm);
// Has sonde take note of code that has appeared in the process.
void reporter_mappings(struct reporter *reporter, const struct tracee *tracee);
// The process goes on natively. A refusal makes sonde's exit status 1; for any other gap, `why`
// is a clause as in conflict.h.
void reporter_gap(struct reporter *reporter, const struct tracee *tracee, bool is_refusal,
		  const char *why);

void reported_runs_init(struct reported_runs *runs, struct reporter *reporter);
// All its streams are closed.
void reported_runs_deinit(struct reported_runs *runs);
// Has sonde map the file that holds the logs. Returns 0, or a negative errno.
int reporter_share(struct reported_runs *runs, int fd, uint64_t size);
// All its logs are delivered.
void reporter_unshare(struct reported_runs *runs);
// Call it when code has been replaced.
void reporter_new_code(struct reported_runs *runs);

// For a stopped tracee.
struct reported_stream reporter_open(struct reported_runs *runs, struct tracee *tracee);
// These three are as in runs.h. The first returns where the lengths are in the pool.
uint32_t reporter_lengths(const struct reported_stream *stream, const uint8_t *lengths,
			  size_t count);
uint32_t reporter_run(const struct reported_stream *stream, struct code_run run);
uint32_t reporter_empty_run(const struct reported_stream *stream, uint64_t address,
			    enum capture_branch_kind kind);
// Sends a copy of some of the stream's log.
void reporter_words(const struct reported_stream *stream, const uint32_t *words, size_t count);
// Lends sonde a log in the shared file. Logs are delivered in order.
void reporter_buffer(const struct reported_stream *stream, struct buffer_report log);
// These two are as in run_sink.h.
void reporter_flush(const struct reported_stream *stream, bool drops);
void reporter_close(struct reported_stream *stream);

// How many logs have yet to be delivered.
size_t reporter_backlog(const struct reporter *reporter);
void reporter_await_backlog(struct reporter *reporter, size_t most);
