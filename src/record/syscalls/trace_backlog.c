#include "record/syscalls/trace_backlog.h"

#include "base/clock.h"

#define LARGEST_BACKLOG MIB(128)
// Each new record drains this many, so that the backlog shrinks without any long pause.
#define DRAINED_PER_RECORD 2

struct backlog_record {
	struct backlog_record *next;
	uint32_t last_frame; // the newest frame that the record may use
	uint32_t size; // of this struct and its bytes
	struct capture_record record;
	uint8_t bytes[]; // a copy of the bytes that the record borrowed
};

static struct span *borrowed_bytes(struct capture_record *record)
{
	if (record->kind == CAPTURE_SYSCALL)
		return &record->syscall.copies;
	return record->kind == CAPTURE_SIGNAL ? &record->signal.siginfo : NULL;
}

static void enqueue(struct trace_backlog *backlog, struct capture_record record)
{
	struct span *bytes = borrowed_bytes(&record);
	size_t size = sizeof(struct backlog_record) + (bytes ? bytes->size : 0);
	struct backlog_record *queued = xmalloc(size);
	if (bytes && bytes->size)
		bytes->data = memcpy(queued->bytes, bytes->data, bytes->size);
	queued->next = NULL;
	queued->last_frame = namer_last_frame(backlog->namer);
	queued->size = size;
	queued->record = record;
	*(backlog->first ? &backlog->last->next : &backlog->first) = queued;
	backlog->last = queued;
	backlog->size += size;
}

static void drop_first(struct trace_backlog *backlog)
{
	AUTO_FREE struct backlog_record *queued = backlog->first;
	backlog->first = queued->next;
	backlog->size -= queued->size;
}

void trace_backlog_deinit(struct trace_backlog *backlog)
{
	while (backlog->first)
		drop_first(backlog);
}

bool trace_backlog_drain(struct trace_backlog *backlog, size_t max_records)
{
	for (; backlog->first && namer_has_named(backlog->namer, backlog->first->last_frame);
	     max_records--) {
		if (!max_records)
			return true;
		capture_write(backlog->writer, &backlog->first->record);
		drop_first(backlog);
	}
	return false;
}

void trace_backlog_write(struct trace_backlog *backlog, const struct capture_record *record)
{
	struct namer *namer = backlog->namer;
	if (likely(!backlog->first && namer_has_named(namer, namer_last_frame(namer)))) {
		capture_write(backlog->writer, record);
		return;
	}
	enqueue(backlog, *record);
	namer_submit(namer);
	trace_backlog_drain(backlog, DRAINED_PER_RECORD);
	while (unlikely(backlog->size > LARGEST_BACKLOG)) {
		namer_skip_downloads(namer);
		namer_wait(namer, NS_PER_MS);
		trace_backlog_drain(backlog, DRAINED_PER_RECORD);
	}
}
