#include "record/syscalls/trace_backlog.h"

#include "base/clock.h"

#define LARGEST_BACKLOG MIB(128)
// For each new record, so that the backlog shrinks without any long pause.
#define RECORDS_DRAINED 2

struct held_record {
	struct held_record *next;
	uint32_t last_frame; // that it may need
	uint32_t size; // of all this
	struct capture_record record;
	uint8_t bytes[]; // that the record borrowed
};

static struct span *borrowed_bytes(struct capture_record *record)
{
	if (record->kind == CAPTURE_SYSCALL)
		return &record->syscall.copies;
	return record->kind == CAPTURE_SIGNAL ? &record->signal.siginfo : NULL;
}

static void hold(struct trace_backlog *backlog, struct capture_record record)
{
	struct span *bytes = borrowed_bytes(&record);
	size_t size = sizeof(struct held_record) + (bytes ? bytes->size : 0);
	struct held_record *held = xmalloc(size);
	if (bytes && bytes->size)
		bytes->data = memcpy(held->bytes, bytes->data, bytes->size);
	held->next = NULL;
	held->last_frame = namer_last_frame(backlog->namer);
	held->size = size;
	held->record = record;
	*(backlog->first ? &backlog->last->next : &backlog->first) = held;
	backlog->last = held;
	backlog->size += size;
}

static void drop_first(struct trace_backlog *backlog)
{
	AUTO_FREE struct held_record *held = backlog->first;
	backlog->first = held->next;
	backlog->size -= held->size;
}

void trace_backlog_deinit(struct trace_backlog *backlog)
{
	while (backlog->first)
		drop_first(backlog);
}

bool trace_backlog_drain(struct trace_backlog *backlog, size_t most)
{
	for (; backlog->first && namer_has_named(backlog->namer, backlog->first->last_frame);
	     most--) {
		if (!most)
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
	hold(backlog, *record);
	namer_submit(namer);
	trace_backlog_drain(backlog, RECORDS_DRAINED);
	while (unlikely(backlog->size > LARGEST_BACKLOG)) {
		namer_skip_downloads(namer);
		namer_wait(namer, NS_PER_MS);
		trace_backlog_drain(backlog, RECORDS_DRAINED);
	}
}
