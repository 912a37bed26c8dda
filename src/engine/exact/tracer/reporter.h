// The tracer process's end of protocol.h: it reports tasks, runs and logs to sonde, and receives
// commands. collect/collector.h is the other end. If sonde is gone, every call returns at once.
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
	bool has_command; // `command` arrived while we waited for a reply
	struct channel_message command;
};

// The tracer's view of the struct runs that sonde keeps for an address space.
struct reported_runs {
	struct reporter *reporter;
	uint32_t id;
	uint32_t lengths_count, open_streams;
	VECTOR(bool) logs_sp; // for each run: whether sp follows its id in a log
	struct id_map empty; // the ids of empty runs plus 1, by address and kind
};

struct reported_stream {
	struct reported_runs *runs; // NULL while it is closed
	uint32_t id;
};

// Never blocks.
bool reporter_next_command(struct reporter *reporter, struct channel_message *ret);
// Answers a command. This and the next take ownership of `err`.
void reporter_done(struct reporter *reporter, struct error *err, uint32_t result);
void reporter_failed(struct reporter *reporter, struct error *err);

// Sends a report that has no body, and that nothing waits for.
static inline void reporter_put(struct reporter *reporter, enum report_kind kind, uint32_t id)
{
	channel_add(&reporter->channel, kind, id, 0);
}

// Reports a birth or a death. Other stops are ignored.
void reporter_stop(struct reporter *reporter, const struct stop *stop);
// `is_repeated`: the program will be run again, untraced.
void reporter_exec(struct reporter *reporter, const struct stop *stop, bool is_repeated);
void reporter_rename(struct reporter *reporter, const struct tracee *tracee, const char *comm);
// Has sonde read the process's mappings again, since code has appeared.
void reporter_mappings(struct reporter *reporter, const struct tracee *tracee);
// Reports that the process goes on natively. A refusal makes sonde's exit status 1. For any other
// gap, `why` is a clause as in target/ptrace/conflict.h.
void reporter_gap(struct reporter *reporter, const struct tracee *tracee, bool is_refusal,
		  const char *why);

void reported_runs_init(struct reported_runs *runs, struct reporter *reporter);
// All streams on these runs must be closed.
void reported_runs_deinit(struct reported_runs *runs);
// Has sonde map the file that holds the trace buffers. Returns 0, or a negative errno.
int reporter_share(struct reported_runs *runs, int fd, uint64_t size);
// All trace buffers in that file must have been delivered.
void reporter_unshare(struct reported_runs *runs);
// Call it when code has been replaced.
void reporter_new_code(struct reported_runs *runs);

// For a stopped tracee.
struct reported_stream reporter_open(struct reported_runs *runs, struct tracee *tracee);
// These three add to sonde's struct runs. The first returns an index into its `lengths`, and the
// others a run id.
uint32_t reporter_lengths(const struct reported_stream *stream, const uint8_t *lengths,
			  size_t count);
uint32_t reporter_run(const struct reported_stream *stream, struct code_run run);
uint32_t reporter_empty_run(const struct reported_stream *stream, uint64_t address,
			    enum capture_branch_kind kind);
// Sends a copy of some of the stream's log.
void reporter_words(const struct reported_stream *stream, const uint32_t *words, size_t count);
// Lends sonde a trace buffer in the shared file. Buffers are delivered in order.
void reporter_buffer(const struct reported_stream *stream, struct buffer_report log);
// These two call the sink's operations of the same names.
void reporter_flush(const struct reported_stream *stream, bool drops);
void reporter_close(struct reported_stream *stream);

// How many trace buffers have yet to be delivered.
size_t reporter_backlog(const struct reporter *reporter);
void reporter_await_backlog(struct reporter *reporter, size_t most);
