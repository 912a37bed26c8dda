// Translates an address that a thread has missed, and with it what the thread may soon want.
#include "engine/exact/cache.h"

#define COPY_BLOCK KIB(256)
// A miss costs a stop, which is as much as translating a dozen units.
#define MOST_UNITS_AHEAD 128
#define CALLEES_WHILE_UNDER 12
// Enough for a batch, and for the placeholders that dropping units may call for.
#define RESERVE MIB(96)

static const uint8_t *keep_copy(struct cache *cache, struct span bytes)
{
	if (cache->copy_room < bytes.size) {
		vector_push(&cache->copies, xmalloc(COPY_BLOCK));
		cache->copy_room = COPY_BLOCK;
	}
	cache->copy_room -= bytes.size;
	return memcpy(*vector_last(&cache->copies) + cache->copy_room, bytes.data, bytes.size);
}

// A jump of the current batch, which is aimed once that is complete.
struct new_link {
	uint64_t target;
	uint32_t offset;
	uint8_t door;
};

struct batch {
	struct cache *cache;
	const struct task *task;
	VECTOR(struct new_link) links;
	address_list callees;
	uint64_t successor; // where the last unit would go without a jump, if that came next; or 0
	struct outline outline;
	struct emitted emitted;
};

static void enqueue(struct cache *cache, uint64_t address, struct destination *to)
{
	if (!to->is_queued && (!to->unit || (to->wants_landing && !to->landing))) {
		to->is_queued = true;
		vector_push(&cache->queue, address);
	}
}

static void want(struct cache *cache, uint64_t address, bool wants_landing)
{
	struct destination *to = destination_map_put(&cache->destinations, address);
	to->wants_landing |= wants_landing;
	enqueue(cache, address, to);
}

static void add_landing(struct cache *cache, uint64_t address, struct destination *to)
{
	uint32_t *chain = &cache->chains[address % LANDING_TABLE_ENTRIES];
	struct piece piece = { address, .chain = *chain, .kind = PIECE_LANDING };
	*chain = to->landing = cache_add_door(cache, to, piece, to->unit);
}

// A new unit comes straight after the door that is likeliest to be used.
static void add_front_door(struct cache *cache, uint64_t address, struct destination *to)
{
	if (to->wants_callee)
		to->callee = cache_add_door(cache, to,
					    (struct piece){ address, .kind = PIECE_CALLEE }, 0);
	else if (to->wants_check)
		to->check = cache_add_door(cache, to,
					   (struct piece){ address, .kind = PIECE_CHECK }, 0);
}

static void follow_link(struct batch *batch, struct new_link link)
{
	struct destination *to = destination_map_put(&batch->cache->destinations, link.target);
	to->wants_callee |= link.door == PIECE_CALLEE;
	to->wants_check |= link.door == PIECE_CHECK;
	vector_push(&batch->links, link);
	if (link.door == PIECE_CALLEE)
		vector_push(&batch->callees, link.target);
	else
		enqueue(batch->cache, link.target, to);
	if (link.door == PIECE_UNIT && link.offset == batch->emitted.final_link && !to->unit)
		batch->successor = link.target;
}

static void follow_exits(struct batch *batch, const struct cached_piece *unit)
{
	uint64_t next = unit->piece.native + unit->piece.source_size;
	for (size_t i = 0; i < batch->emitted.exit_count; i++) {
		const struct unit_exit *exit = &batch->emitted.exits[i];
		feed_run(&batch->task->stream,
			 (struct code_run){ unit->piece.native, exit->target, unit->lengths,
					    .count = exit->done, .kind = branch_kind_of(exit->kind),
					    .is_indirect = exit->is_indirect });
		if (exit->link)
			follow_link(batch,
				    (struct new_link){ exit->target, exit->link, exit->door });
		if (exit->kind == TRANSFER_CALL)
			follow_link(batch, (struct new_link){ next, batch->emitted.return_link,
							      PIECE_UNIT });
	}
}

static void add_unit(struct batch *batch, uint64_t address, struct destination *to)
{
	struct cache *cache = batch->cache;
	const struct fed_stream *stream = &batch->task->stream;
	const struct outline *outline = &batch->outline;
	uint8_t lengths[UNIT_MAX_INSTRUCTIONS];
	for (size_t i = 0; i < outline->count; i++)
		lengths[i] = outline->instructions[i].transfer.length;
	struct cached_piece unit = {
		.piece = {
			.native = address,
			.source = keep_copy(cache, outline->bytes),
			.source_size = outline->bytes.size,
			.first_run = stream->runs->logs_sp.count,
			.kind = PIECE_UNIT,
			.is_volatile = outline->is_volatile,
			.is_aligned = to->wants_alignment,
			.sequence_before = outline->sequence ? address - outline->sequence->start : 0,
			.sequence_after = outline->sequence ? outline->sequence->end - address : 0,
		},
		.lengths = feed_lengths(stream, lengths, outline->count),
	};
	to->unit = cache_emit(cache, unit, outline, &batch->emitted);
	for (uint64_t page = address / SOURCE_PAGE;
	     page * SOURCE_PAGE < address + outline->bytes.size; page++) {
		address_list *units = page_map_put(&cache->pages, page);
		vector_push(units, address);
	}
	follow_exits(batch, &unit);
}

static bool has_unit(void *cache, uint64_t address)
{
	const struct destination *to =
		destination_map_get(&((struct cache *)cache)->destinations, address);
	return to && (to->unit || to->is_queued);
}

static void translate(struct batch *batch, uint64_t address)
{
	struct cache *cache = batch->cache;
	struct destination *to = destination_map_get(&cache->destinations, address);
	bool needs_unit = !to->unit;
	to->is_queued = false;
	batch->successor = 0;
	if (needs_unit) {
		source_read_unit(&cache->source, batch->task->tracee->tid, address, has_unit, cache,
				 &batch->outline);
		if (!batch->outline.count)
			return;
	}
	vector_push(&cache->touched, address);
	if (to->wants_landing && !to->landing)
		add_landing(cache, address, to);
	else if (needs_unit)
		add_front_door(cache, address, to);
	if (needs_unit)
		add_unit(batch, address, to);
}

// First the new code's own jumps, and only then those that lead into it.
static void publish(struct batch *batch)
{
	struct cache *cache = batch->cache;
	vector_for_each(link, &batch->links)
		cache_link(cache, link->offset, link->door, link->target);
	vector_for_each(address, &cache->touched) {
		struct destination *to = destination_map_get(&cache->destinations, *address);
		size_t entry = *address % LANDING_TABLE_ENTRIES;
		if (to->placeholder)
			cache_relink(cache, *address, to);
		__atomic_store_n(&cache->region.table[entry],
				 cache->region.layout.code + cache->chains[entry],
				 __ATOMIC_RELEASE);
	}
}

// Returns why the first address has no unit, if there is a reason.
static const char *translate_ahead(struct cache *cache, const struct task *task)
{
	struct batch batch;
	batch.cache = cache;
	batch.task = task;
	batch.links = (typeof(batch.links)){ 0 };
	batch.callees = (address_list){ 0 };
	batch.outline.refusal = NULL;
	source_refresh(&cache->source, task);
	translate(&batch, cache->queue.items[0]);
	const char *refusal = batch.outline.refusal;

	size_t done = 1, callees_done = 0;
	for (; done < MOST_UNITS_AHEAD; done++) {
		while (batch.successor && cache->touched.count < MOST_UNITS_AHEAD)
			translate(&batch, batch.successor);
		while (done == cache->queue.count && done < CALLEES_WHILE_UNDER &&
		       callees_done < batch.callees.count)
			want(cache, batch.callees.items[callees_done++], false);
		if (done == cache->queue.count)
			break;
		translate(&batch, cache->queue.items[done]);
	}
	for (; done < cache->queue.count; done++)
		destination_map_get(&cache->destinations, cache->queue.items[done])->is_queued =
			false;
	publish(&batch);
	cache->queue.count = cache->touched.count = 0;
	vector_free(&batch.links);
	vector_free(&batch.callees);
	return refusal;
}

enum entry cache_find_unit(struct cache *cache, const struct task *task, uint64_t address,
			   bool wants_landing, uint32_t *ret, const char **ret_refusal)
{
	if (cache->used > CODE_CACHE_SIZE - RESERVE)
		return ENTRY_NEEDS_RESTART;
	*ret_refusal = NULL;
	for (int attempt = 0; attempt < 2 && !*ret_refusal; attempt++) {
		want(cache, address, wants_landing);
		if (cache->queue.count)
			*ret_refusal = translate_ahead(cache, task);
		if ((*ret = destination_map_get(&cache->destinations, address)->unit))
			return ENTRY_MADE;
		// A stack grows without a system call, and may be executable.
		cache->source.ranges_are_current = false;
	}
	return *ret_refusal ? ENTRY_REFUSED : ENTRY_WOULD_FAULT;
}
