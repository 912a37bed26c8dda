#include "engine/exact/cache.h"

static const struct translator *translator(void)
{
	return arch_native()->translator;
}

uint32_t cache_emit(struct cache *cache, struct cached_piece piece, const struct outline *outline,
		    struct emitted *ret)
{
	piece.piece.offset = cache->used;
	region_prepare_code(&cache->region, cache->used + PIECE_MAX_SIZE);
	translator()->emit(&cache->region.layout, &piece.piece,
			   outline ? outline->instructions : NULL, outline ? outline->count : 0,
			   cache->region.code + cache->used, ret);
	cache->used += ret->size;
	vector_push(&cache->pieces, piece);
	return ret->entry;
}

struct error *cache_create(struct task *task, bool logs_sp, struct cache **ret)
{
	struct cache *cache = xcalloc(1, sizeof(*cache));
	struct error *err = region_init(&cache->region, task->tracee, &task->space->runs);
	if (err) {
		cache_destroy(cache, task->tracee);
		return err;
	}
	struct emitted emitted;
	cache->region.layout.logs_sp = logs_sp;
	cache->region.layout.tuning = translator()->choose_tuning(getenv("SONDE_TUNE"));
	cache->chains = xcalloc(LANDING_TABLE_ENTRIES, sizeof(*cache->chains));
	vector_resize(&cache->links, 1);
	cache_emit(cache, (struct cached_piece){ .piece.kind = PIECE_COMMON }, NULL, &emitted);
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

static uint32_t unit_or_placeholder(struct cache *cache, uint64_t address, struct destination *to)
{
	struct emitted emitted;
	if (!to->unit && !to->placeholder)
		to->placeholder = cache_emit(
			cache, (struct cached_piece){ { address, .kind = PIECE_PLACEHOLDER } },
			NULL, &emitted);
	return to->unit ?: to->placeholder;
}

static void add_link(struct cache *cache, struct destination *to, uint32_t offset,
		     enum piece_kind door)
{
	vector_push(&cache->links, (struct link){ offset, to->links, door });
	to->links = cache->links.count - 1;
}

uint32_t cache_add_door(struct cache *cache, struct destination *to, struct piece piece,
			uint32_t onward)
{
	struct emitted emitted;
	cache_emit(cache, (struct cached_piece){ piece }, NULL, &emitted);
	add_link(cache, to, emitted.final_link, PIECE_UNIT);
	translator()->link(cache->region.code, emitted.final_link, onward ?: cache->used);
	return emitted.entry;
}

// A placeholder needs no check, since it stops the thread anyway.
static void aim(struct cache *cache, uint64_t address, struct destination *to, struct link link)
{
	uint32_t offset = unit_or_placeholder(cache, address, to);
	if (link.door == PIECE_CALLEE || (link.door == PIECE_CHECK && to->unit)) {
		uint32_t *door = link.door == PIECE_CALLEE ? &to->callee : &to->check;
		if (!*door)
			*door = cache_add_door(
				cache, to, (struct piece){ address, .kind = link.door }, offset);
		offset = *door;
	}
	translator()->link(cache->region.code, link.offset, offset);
}

void cache_link(struct cache *cache, uint32_t link, enum piece_kind door, uint64_t address)
{
	struct destination *to = destination_map_put(&cache->destinations, address);
	add_link(cache, to, link, door);
	aim(cache, address, to, *vector_last(&cache->links));
}

void cache_relink(struct cache *cache, uint64_t address, struct destination *to)
{
	for (uint32_t index = to->links; index; index = cache->links.items[index].older)
		aim(cache, address, to, cache->links.items[index]);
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
		*id = 1 +
		      feed_run(&task->stream, (struct code_run){ unit->piece.native, 0,
								 unit->lengths, .count = done });
	return *id - 1;
}

static void drop(struct cache *cache, uint64_t address)
{
	struct destination *to = destination_map_get(&cache->destinations, address);
	to->unit = 0;
	cache_relink(cache, address, to);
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
		if (page < start / SOURCE_PAGE || page * SOURCE_PAGE >= end)
			continue;
		address_list *units = &map_value(&cache->pages, slot);
		vector_for_each(address, units)
			drop(cache, *address);
		vector_free(units);
		page_map_remove(&cache->pages, page);
	}
}
