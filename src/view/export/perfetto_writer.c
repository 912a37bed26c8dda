#include "view/export/perfetto_writer.h"

#include "base/escape.h"
#include "view/export/common.h"
#include "view/export/protobuf.h"
#include "view/facts/facts.h"

// Field numbers, from protos/perfetto/trace/ in Perfetto's source.
// clang-format off
enum {
	TRACE_PACKET = 1,
	PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_INTERNED = 12,
	PACKET_FLAGS = 13, PACKET_TRACK = 60,
	TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4,
	PROCESS_PID = 1, PROCESS_NAME = 6,
	THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5,
	EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_NAME = 10, EVENT_TRACK = 11, EVENT_STACK = 56,
	ANNOTATION_NUMBER = 3, ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10,
	INTERNED_EVENT_NAME = 2, INTERNED_FUNCTION_NAME = 5, INTERNED_FRAME = 6, INTERNED_STACK = 7,
	ITEM_ID = 1, ITEM_VALUE = 2, // of anything interned
};
// clang-format on

enum event_type {
	SLICE_BEGIN = 1,
	SLICE_END,
	INSTANT
};
enum sequence_flags {
	STATE_CLEARED = 1,
	NEEDS_STATE
};

#define ONLY_SEQUENCE 1
#define FACTS_TRACK 1

// Most are constants of one byte.
static ALWAYS_INLINE void put_varint(struct buffer *out, uint64_t value)
{
	if (value < 0x80)
		buffer_putc(out, (char)value);
	else
		buffer_put_uleb(out, value);
}

// These messages are proto2, where a zero differs from a missing field.
static ALWAYS_INLINE void put_number(struct buffer *out, unsigned field, uint64_t value)
{
	put_varint(out, field << 3);
	put_varint(out, value);
}

static void put_text(struct buffer *out, unsigned field, const char *text)
{
	proto_put_bytes(out, field, text, strlen(text));
}

static void put_name(struct buffer *out, unsigned field, const char *name)
{
	AUTO_BUFFER struct buffer escaped = { 0 };
	escape_text(&escaped, name);
	proto_put_message(out, field, &escaped);
}

static void send_packet(struct perfetto_writer *w, enum sequence_flags flags)
{
	put_number(&w->packet, PACKET_SEQUENCE, ONLY_SEQUENCE);
	put_number(&w->packet, PACKET_FLAGS, flags);
	proto_put_message(&w->out->text, TRACE_PACKET, &w->packet);
	output_drain(w->out);
}

static void send_message(struct perfetto_writer *w, unsigned field)
{
	proto_put_message(&w->packet, field, &w->message);
	send_packet(w, NEEDS_STATE);
}

// `part` has all of the item but its id.
static void intern(struct perfetto_writer *w, unsigned table, uint32_t id)
{
	put_number(&w->part, ITEM_ID, id);
	proto_put_message(&w->message, table, &w->part);
	send_message(w, PACKET_INTERNED);
}

void perfetto_start(struct perfetto_writer *w, struct output *out)
{
	w->out = out;
	w->earliest_ns = UINT64_MAX;
	send_packet(w, STATE_CLEARED);
}

void perfetto_finish(struct perfetto_writer *w, const struct profile *profile, struct buffer *notes)
{
	if (w->was_too_deep)
		export_note(notes, "frames deeper than %d count as their callers",
			    PERFETTO_MAX_DEPTH);
	if (w->slices > PERFETTO_MANY_SLICES)
		export_note(notes,
			    "%s may be too many for a browser: select less with --thread, "
			    "--function or --image",
			    phrase_counted(w->slices, "slice").text);
	put_number(&w->message, TRACK_UUID, FACTS_TRACK);
	put_text(&w->message, TRACK_NAME, "sonde");
	send_message(w, PACKET_TRACK);

	AUTO_BUFFER struct buffer header = { 0 };
	facts_put_header(&header, &(struct screen){ SIZE_MAX }, profile, SIZE_MAX);
	perfetto_add_text(w, "capture", buffer_text(&header));
	if (notes->size)
		perfetto_add_text(w, "export", buffer_text(notes));
	perfetto_instant(w, &(struct perfetto_track){ FACTS_TRACK },
			 w->earliest_ns == UINT64_MAX ? 0 : w->earliest_ns,
			 perfetto_name(w, "About this trace"));
}

void perfetto_writer_free(struct perfetto_writer *w)
{
	string_set_free(&w->names);
	id_map_free(&w->tracks);
	buffer_free(&w->packet);
	buffer_free(&w->message);
	buffer_free(&w->part);
	buffer_free(&w->details);
}

// `part` has the process or the thread that owns the track.
static uint32_t describe_track(struct perfetto_writer *w, uint64_t key, unsigned owner)
{
	uint32_t *id = id_map_put(&w->tracks, key);
	*id = *id ?: FACTS_TRACK + map_count(&w->tracks);
	put_number(&w->message, TRACK_UUID, *id);
	proto_put_message(&w->message, owner, &w->part);
	send_message(w, PACKET_TRACK);
	return *id;
}

uint32_t perfetto_thread(struct perfetto_writer *w, const struct profile_task *task)
{
	put_number(&w->part, PROCESS_PID, task->pid);
	put_name(&w->part, PROCESS_NAME, task->process_comm);
	describe_track(w, key_pair(task->pid, UINT32_MAX), TRACK_PROCESS);
	put_number(&w->part, THREAD_PID, task->pid);
	put_number(&w->part, THREAD_TID, task->tid);
	put_name(&w->part, THREAD_NAME, task->comm);
	return describe_track(w, key_pair(task->pid, task->tid), TRACK_THREAD);
}

uint32_t perfetto_name(struct perfetto_writer *w, const char *text)
{
	size_t known = w->names.strings.count;
	uint32_t id = string_set_add(&w->names, text);
	if (id > known) {
		put_name(&w->part, ITEM_VALUE, text);
		intern(w, INTERNED_EVENT_NAME, id);
	}
	return id;
}

void perfetto_define_frame(struct perfetto_writer *w, uint32_t frame, const char *name)
{
	put_name(&w->part, ITEM_VALUE, name);
	intern(w, INTERNED_FUNCTION_NAME, frame + 1);
	put_number(&w->part, ITEM_VALUE, frame + 1);
	intern(w, INTERNED_FRAME, frame + 1);
}

void perfetto_define_stack(struct perfetto_writer *w, uint32_t stack, const uint32_t *frames,
			   size_t depth)
{
	for (size_t i = 0; i < depth; i++)
		put_number(&w->part, ITEM_VALUE, frames[i] + 1);
	intern(w, INTERNED_STACK, stack);
}

void perfetto_add_text(struct perfetto_writer *w, const char *key, const char *text)
{
	put_text(&w->part, ANNOTATION_NAME, key);
	put_text(&w->part, ANNOTATION_TEXT, text);
	proto_put_message(&w->details, EVENT_ANNOTATION, &w->part);
}

void perfetto_add_number(struct perfetto_writer *w, const char *key, uint64_t number)
{
	put_text(&w->part, ANNOTATION_NAME, key);
	put_number(&w->part, ANNOTATION_NUMBER, number);
	proto_put_message(&w->details, EVENT_ANNOTATION, &w->part);
}

void perfetto_add_stack(struct perfetto_writer *w, uint32_t stack)
{
	put_number(&w->details, EVENT_STACK, stack);
}

static void send_event(struct perfetto_writer *w, enum event_type type,
		       const struct perfetto_track *track, uint64_t time_ns, uint32_t name)
{
	if (track->depth >= PERFETTO_MAX_DEPTH) {
		w->was_too_deep = true;
		w->details.size = 0;
		return;
	}
	w->earliest_ns = MIN(w->earliest_ns, time_ns);
	put_number(&w->details, EVENT_TYPE, type);
	put_number(&w->details, EVENT_TRACK, track->id);
	proto_put_number(&w->details, EVENT_NAME, name);
	put_number(&w->packet, PACKET_TIMESTAMP, time_ns);
	proto_put_message(&w->packet, PACKET_EVENT, &w->details);
	send_packet(w, NEEDS_STATE);
}

void perfetto_begin(struct perfetto_writer *w, struct perfetto_track *track, uint64_t time_ns,
		    uint32_t name)
{
	send_event(w, SLICE_BEGIN, track, time_ns, name);
	track->depth++;
	w->slices++;
}

void perfetto_end(struct perfetto_writer *w, struct perfetto_track *track, uint64_t time_ns)
{
	track->depth--;
	send_event(w, SLICE_END, track, time_ns, 0);
}

void perfetto_instant(struct perfetto_writer *w, const struct perfetto_track *track,
		      uint64_t time_ns, uint32_t name)
{
	send_event(w, INSTANT, track, time_ns, name);
}
