#include "bpf/snapshot.h"

#define LONGEST_EVENT_NS (10 * NS_PER_S) // from its first record to its last

void ring_decoder_deinit(struct ring_decoder *decoder)
{
	ring_decoder_expire(decoder, UINT64_MAX);
	partial_map_free(&decoder->partials);
	buffer_free(&decoder->joined);
	buffer_free(&decoder->payload);
	vector_for_each(mirror, &decoder->mirrors)
		free(*mirror);
	vector_free(&decoder->mirrors);
	vector_free(&decoder->segments);
	vector_free(&decoder->unreadable);
}

static struct reader read_header(const void *data, size_t size, struct ring_event *ret)
{
	struct reader r = reader_of(data, size);
	reader_copy(&r, ret, sizeof(*ret));
	return r;
}

// If the programs drop a record, they send no more of that event, and count it as lost.
bool ring_decoder_add(struct ring_decoder *decoder, struct span record, struct ring_event *header,
		      struct reader *body)
{
	*body = read_header(record.data, record.size, header);
	bool is_first = header->kind != EVENT_CONTINUATION;
	if (likely(is_first && !(header->flags & EVENT_CONTINUES)))
		return true;
	uint64_t key = key_pair(header->ids.tid, header->flags & EVENT_IS_NESTED);
	struct buffer *partial = partial_map_put(&decoder->partials, key);
	if (is_first) {
		// Reusing the last event's memory saves a page fault for each page of a deep stack.
		if (!partial->data) {
			*partial = decoder->joined;
			decoder->joined = (struct buffer){ 0 };
		}
		partial->size = 0;
		buffer_put(partial, record.data, record.size);
	} else if (partial->size) {
		buffer_put(partial, body->pos, body->left);
	}
	if (header->flags & EVENT_CONTINUES)
		return false;
	buffer_free(&decoder->joined);
	decoder->joined = *partial;
	partial_map_remove(&decoder->partials, key);
	*body = read_header(decoder->joined.data, decoder->joined.size, header);
	return !body->overrun;
}

void ring_decoder_expire(struct ring_decoder *decoder, uint64_t time_ns)
{
	map_for_each(slot, &decoder->partials) {
		struct buffer *partial = &map_value(&decoder->partials, slot);
		struct ring_event header = { 0 };
		read_header(partial->data, partial->size, &header);
		if (header.time_ns + LONGEST_EVENT_NS >= time_ns)
			continue;
		buffer_free(partial);
		partial_map_remove(&decoder->partials, map_key(&decoder->partials, slot));
	}
}

static void read_registers(struct span bytes, struct registers *ret)
{
	struct thread_state state;
	struct reader r = reader_at(bytes, 0);
	reader_copy(&r, &state, MIN(bytes.size, sizeof(state)));
	arch_registers_of(arch_native(), &state, ret);
}

static uint8_t *mirror_of(struct ring_decoder *decoder, uint32_t cpu)
{
	uint8_t **mirror = vector_slot(&decoder->mirrors, cpu);
	return *mirror = *mirror ?: xcalloc(1, MIRROR_SIZE);
}

// Returns the whole stack, which stays valid until the next delta from the same CPU.
static struct span apply_delta(struct ring_decoder *decoder, struct span part)
{
	struct reader r = reader_at(part, 0);
	struct stack_delta delta;
	reader_copy(&r, &delta, sizeof(delta));
	if (r.overrun || delta.size > MIRROR_SIZE)
		return (struct span){ 0 };
	uint8_t *mirror = mirror_of(decoder, delta.cpu);
	size_t start = MIRROR_SIZE - delta.size;
	for (size_t first = start / MIRROR_BLOCK; first < MIRROR_BLOCKS; first += BLOCKS_PER_MASK) {
		for (uint64_t mask = reader_u64(&r); mask; mask &= mask - 1) {
			size_t block = (first + __builtin_ctzll(mask)) % MIRROR_BLOCKS;
			reader_copy(&r, mirror + block * MIRROR_BLOCK, MIRROR_BLOCK);
		}
	}
	return (struct span){ mirror + start, delta.size };
}

void ring_decoder_extend(struct ring_decoder *decoder, struct raw_stack *stack,
			 struct memory_segment segment)
{
	vector_push(&decoder->segments, segment);
	const struct memory_segment *first = decoder->segments.items;
	stack->copy = (struct stack_copy){ first->address, first->bytes };
	stack->segments = first + 1;
	stack->segment_count = decoder->segments.count - 1;
}

struct raw_stack ring_decoder_snapshot(struct ring_decoder *decoder,
				       const struct ring_event *header, struct reader *body)
{
	struct raw_stack stack = { .is_foreign = header->flags & EVENT_CODE_IS_32 };
	decoder->segments.count = decoder->unreadable.count = decoder->payload.size = 0;
	while (body->left && !body->overrun) {
		struct syscall_copy part;
		reader_copy(body, &part, sizeof(part));
		struct span bytes = reader_span(body, part.size);
		if (part.kind == PART_STACK_DELTA)
			bytes = apply_delta(decoder, bytes);
		if (part.kind == PART_STACK || part.kind == PART_STACK_DELTA) {
			ring_decoder_extend(decoder, &stack,
					    (struct memory_segment){ part.address, bytes });
		} else if (part.kind == PART_UNREADABLE) {
			vector_push(&decoder->unreadable, part.address);
		} else if (part.kind == PART_KERNEL_FRAMES) {
			stack.kernel_frames = bytes;
		} else if (part.kind == PART_PAYLOAD) {
			buffer_put(&decoder->payload, bytes.data, bytes.size);
			stack.payload = (struct span){ (uint8_t *)decoder->payload.data,
						       decoder->payload.size };
		} else if (bytes.size) {
			stack.thread_pointer = part.address;
			read_registers(bytes, &decoder->registers);
			stack.registers = &decoder->registers;
		}
	}
	return stack;
}
