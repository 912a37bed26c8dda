#include "engine/exact/cache.h"

#define PAGE KIB(4)
#define COPY_BLOCK KIB(256)
// A miss costs two stops, which is as much as translating some dozens of units.
#define MOST_UNITS_AHEAD 512
#define CALLEES_WHILE_UNDER 24
// Enough for a batch, and for the placeholders that dropping units may call for.
#define RESERVE MIB(96)

static const struct translator *translator(void)
{
	return arch_native()->translator;
}

static uint32_t emit(struct cache *cache, struct cached_piece piece, const struct outline *outline,
		     struct emitted *ret)
{
	piece.piece.offset = cache->used;
	region_prepare_code(&cache->region, cache->used + PIECE_MAX_SIZE);
	translator()->emit(&cache->region.layout, &piece.piece,
			   outline ? outline->instructions : NULL, outline ? outline->count : 0,
			   cache->region.code + cache->used, ret);
	cache->used += ret->size;
	vector_push(&cache->pieces, piece);
	return piece.piece.offset;
}

struct error *cache_create(struct task *task, bool logs_sp, struct cache **ret)
{
	struct cache *cache = xcalloc(1, sizeof(*cache));
	struct error *err = region_init(&cache->region, task->tracee);
	if (err) {
		cache_destroy(cache, task->tracee);
		return err;
	}
	struct emitted emitted;
	cache->region.layout.logs_sp = logs_sp;
	cache->chains = xcalloc(LANDING_TABLE_ENTRIES, sizeof(*cache->chains));
	vector_resize(&cache->links, 1);
	emit(cache, (struct cached_piece){ .piece.kind = PIECE_COMMON }, NULL, &emitted);
	for (size_t i = 0; i < LANDING_TABLE_ENTRIES; i++)
		cache->region.table[i] = cache->region.layout.code;
	*ret = cache;
	return NULL;
}

void cache_destroy(struct cache *cache, struct tracee *tracee)
{
	if (!cache)
		return;
	region_deinit(&cache->region, tracee);
	source_deinit(&cache->source);
	vector_free(&cache->pieces);
	destination_map_free(&cache->destinations);
	vector_free(&cache->links);
	map_for_each(slot, &cache->pages)
		vector_free(&map_value(&cache->pages, slot));
	page_map_free(&cache->pages);
	id_map_free(&cache->partial_runs);
	vector_for_each(block, &cache->copies)
		free(*block);
	vector_free(&cache->copies);
	vector_free(&cache->queue);
	vector_free(&cache->touched);
	free(cache->chains);
	free(cache);
}

static const uint8_t *keep_copy(struct cache *cache, struct span bytes)
{
	if (cache->copy_room < bytes.size) {
		vector_push(&cache->copies, xmalloc(COPY_BLOCK));
		cache->copy_room = COPY_BLOCK;
	}
	cache->copy_room -= bytes.size;
	return memcpy(*vector_last(&cache->copies) + cache->copy_room, bytes.data, bytes.size);
}

static uint32_t unit_or_placeholder(struct cache *cache, uint64_t address, struct destination *to)
{
	struct emitted emitted;
	if (!to->unit && !to->placeholder)
		to->placeholder =
			emit(cache, (struct cached_piece){ { address, .kind = PIECE_PLACEHOLDER } },
			     NULL, &emitted);
	return to->unit ?: to->placeholder;
}

static void relink(struct cache *cache, uint64_t address, struct destination *to)
{
	for (uint32_t index = to->links; index; index = cache->links.items[index].older)
		translator()->link(cache->region.code, cache->links.items[index].offset,
				   unit_or_placeholder(cache, address, to));
}

// A jump of the current batch, which is aimed once that is complete.
struct new_link {
	uint64_t target;
	uint32_t offset;
};

struct batch {
	struct cache *cache;
	const struct task *task;
	VECTOR(struct new_link) links;
	address_list callees;
	struct outline outline;
	struct emitted emitted;
};

static void want(struct cache *cache, uint64_t address, bool wants_landing)
{
	struct destination *to = destination_map_put(&cache->destinations, address);
	to->wants_landing |= wants_landing;
	if (!to->is_queued && (!to->unit || (to->wants_landing && !to->landing))) {
		to->is_queued = true;
		vector_push(&cache->queue, address);
	}
}

static void add_landing(struct batch *batch, uint64_t address, struct destination *to)
{
	struct cache *cache = batch->cache;
	uint32_t *chain = &cache->chains[address % LANDING_TABLE_ENTRIES];
	struct piece piece = { address, .chain = *chain, .kind = PIECE_LANDING,
			       .falls_through = !to->unit };
	*chain = to->landing = emit(cache, (struct cached_piece){ piece }, NULL, &batch->emitted);
	if (batch->emitted.exit_count)
		vector_push(&batch->links,
			    (struct new_link){ address, batch->emitted.exits[0].link });
}

static void follow_exits(struct batch *batch, const struct cached_piece *unit)
{
	struct cache *cache = batch->cache;
	uint64_t next = unit->piece.native + unit->piece.source_size;
	for (size_t i = 0; i < batch->emitted.exit_count; i++) {
		const struct unit_exit *exit = &batch->emitted.exits[i];
		runs_add(&batch->task->space->runs, task_process(batch->task),
			 (struct code_run){ unit->piece.native, exit->target, unit->lengths,
					    .count = exit->done, .kind = branch_kind_of(exit->kind),
					    .is_indirect = exit->is_indirect });
		if (exit->link)
			vector_push(&batch->links, (struct new_link){ exit->target, exit->link });
		if (exit->kind == TRANSFER_CALL) {
			vector_push(&batch->links,
				    (struct new_link){ next, batch->emitted.return_link });
			want(cache, next, false);
		}
		if (exit->link && exit->kind == TRANSFER_CALL)
			vector_push(&batch->callees, exit->target);
		else if (exit->link)
			want(cache, exit->target, false);
	}
}

static void add_unit(struct batch *batch, uint64_t address, struct destination *to)
{
	struct cache *cache = batch->cache;
	struct runs *runs = &batch->task->space->runs;
	const struct outline *outline = &batch->outline;
	struct cached_piece unit = {
		.piece = {
			.native = address,
			.source = keep_copy(cache, outline->bytes),
			.source_size = outline->bytes.size,
			.first_run = runs->all.count,
			.kind = PIECE_UNIT,
			.is_volatile = outline->is_volatile,
			.is_aligned = to->wants_alignment,
			.sequence_before = outline->sequence ? address - outline->sequence->start : 0,
			.sequence_after = outline->sequence ? outline->sequence->end - address : 0,
		},
		.lengths = runs->lengths.count,
	};
	for (size_t i = 0; i < outline->count; i++)
		vector_push(&runs->lengths, outline->instructions[i].transfer.length);
	to->unit = emit(cache, unit, outline, &batch->emitted);
	for (uint64_t page = address / PAGE; page * PAGE < address + outline->bytes.size; page++) {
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
	if (needs_unit) {
		source_read_unit(&cache->source, batch->task->tracee->tid, address, has_unit, cache,
				 &batch->outline);
		if (!batch->outline.count)
			return;
	}
	vector_push(&cache->touched, address);
	if (to->wants_landing && !to->landing)
		add_landing(batch, address, to);
	if (needs_unit)
		add_unit(batch, address, to);
}

// First the new code's own jumps, and only then those that lead into it.
static void publish(struct batch *batch)
{
	struct cache *cache = batch->cache;
	vector_for_each(link, &batch->links) {
		struct destination *to = destination_map_put(&cache->destinations, link->target);
		translator()->link(cache->region.code, link->offset,
				   unit_or_placeholder(cache, link->target, to));
		vector_push(&cache->links, (struct link){ link->offset, to->links });
		to->links = cache->links.count - 1;
	}
	vector_for_each(address, &cache->touched) {
		struct destination *to = destination_map_get(&cache->destinations, *address);
		size_t entry = *address % LANDING_TABLE_ENTRIES;
		if (to->placeholder)
			relink(cache, *address, to);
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

const struct cached_piece *cache_piece_at(const struct cache *cache, uint64_t address)
{
	uint64_t offset = address - cache->region.layout.code;
	if (offset >= cache->used)
		return NULL;
	size_t low = 0, high = cache->pieces.count;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		*(cache->pieces.items[middle].piece.offset <= offset ? &low : &high) = middle;
	}
	return &cache->pieces.items[low];
}

const struct cached_piece *cache_recover(const struct cache *cache, const uint8_t *slots,
					 struct thread_state *state, struct recovery *ret)
{
	const struct cached_piece *found = cache_piece_at(cache, state_pc(state));
	if (!found)
		return NULL;
	const struct piece *piece = &found->piece;
	struct code code = { { piece->source, piece->source_size }, piece->native };
	struct decoded instructions[UNIT_MAX_INSTRUCTIONS];
	size_t count = 0;
	for (uint64_t pc = piece->native; pc < piece->native + piece->source_size;) {
		translator()->decode(code, pc, piece->is_volatile, &instructions[count]);
		pc += instructions[count++].transfer.length;
	}
	return translator()->recover(&cache->region.layout, piece, instructions, count, slots,
				     state, ret) ?
		       found :
		       NULL;
}

uint32_t cache_partial_run(struct cache *cache, const struct task *task,
			   const struct cached_piece *unit, unsigned done)
{
	uint32_t *id = id_map_put(&cache->partial_runs, key_pair(unit->piece.offset, done));
	if (!*id)
		*id = 1 + runs_add(&task->space->runs, task_process(task),
				   (struct code_run){ unit->piece.native, 0, unit->lengths,
						      .count = done });
	return *id - 1;
}

static void drop(struct cache *cache, uint64_t address)
{
	struct destination *to = destination_map_get(&cache->destinations, address);
	if (to->landing)
		translator()->disable_landing(cache->region.code, to->landing);
	to->unit = to->landing = 0;
	relink(cache, address, to);
}

void cache_drop_unit(struct cache *cache, const struct cached_piece *unit)
{
	if (destination_map_get(&cache->destinations, unit->piece.native)->unit ==
	    unit->piece.offset)
		drop(cache, unit->piece.native);
}

bool cache_align_unit(struct cache *cache, const struct cached_piece *unit)
{
	if (!unit->piece.is_volatile || unit->piece.is_aligned)
		return false;
	destination_map_get(&cache->destinations, unit->piece.native)->wants_alignment = true;
	cache_drop_unit(cache, unit);
	return true;
}

void cache_drop_range(struct cache *cache, uint64_t start, uint64_t end)
{
	map_for_each(slot, &cache->pages) {
		uint64_t page = map_key(&cache->pages, slot);
		if (page < start / PAGE || page * PAGE >= end)
			continue;
		address_list *units = &map_value(&cache->pages, slot);
		vector_for_each(address, units)
			drop(cache, *address);
		vector_free(units);
		page_map_remove(&cache->pages, page);
	}
}
