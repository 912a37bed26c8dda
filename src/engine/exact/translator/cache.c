#include "engine/exact/translator/cache.h"

static const struct translator *translator(void)
{
	return arch_native()->translator;
}

uint32_t cache_emit(struct code_cache *cache, struct cache_fragment fragment,
		    const struct decoded_block *decoded, struct emitted *ret)
{
	fragment.offset = cache->used;
	region_prepare_code(&cache->region, cache->used + FRAGMENT_MAX_SIZE);
	translator()->emit(&cache->region.layout, &fragment, decoded ? decoded->instructions : NULL,
			   decoded ? decoded->count : 0, cache->region.code + cache->used, ret);
	cache->used += ret->size;
	vector_push(&cache->fragments, fragment);
	return ret->entry;
}

struct error *cache_create(struct task *task, bool logs_sp, struct code_cache **ret)
{
	struct code_cache *cache = xcalloc(1, sizeof(*cache));
	struct error *err = region_init(&cache->region, task->tracee, &task->space->runs);
	if (err) {
		cache_destroy(cache, task->tracee);
		return err;
	}
	struct emitted emitted;
	cache->region.layout.logs_sp = logs_sp;
	cache->region.layout.tuning = translator()->choose_tuning(getenv("SONDE_TUNE"));
	cache->chains = xcalloc(LOOKUP_TABLE_ENTRIES, sizeof(*cache->chains));
	vector_resize(&cache->links, 1);
	cache_emit(cache, (struct cache_fragment){ .kind = FRAGMENT_ROUTINES }, NULL, &emitted);
	for (size_t i = 0; i < LOOKUP_TABLE_ENTRIES; i++)
		cache->region.table[i] = cache->region.layout.code;
	*ret = cache;
	return NULL;
}

void cache_destroy(struct code_cache *cache, struct tracee *tracee)
{
	if (!cache)
		return;
	region_deinit(&cache->region, tracee);
	target_code_deinit(&cache->source);
	vector_free(&cache->fragments);
	destination_map_free(&cache->destinations);
	vector_free(&cache->links);
	map_for_each(slot, &cache->pages)
		vector_free(&map_value(&cache->pages, slot));
	page_map_free(&cache->pages);
	id_map_free(&cache->partial_runs);
	vector_for_each(chunk, &cache->copies)
		free(*chunk);
	vector_free(&cache->copies);
	vector_free(&cache->queue);
	vector_free(&cache->touched);
	free(cache->chains);
	free(cache);
}

static uint32_t block_or_exit_stub(struct code_cache *cache, uint64_t address,
				   struct destination *to)
{
	struct emitted emitted;
	if (!to->block && !to->exit_stub)
		to->exit_stub = cache_emit(
			cache, (struct cache_fragment){ address, .kind = FRAGMENT_EXIT_STUB }, NULL,
			&emitted);
	return to->block ?: to->exit_stub;
}

static void add_link(struct code_cache *cache, struct destination *to, uint32_t offset,
		     enum fragment_kind via)
{
	vector_push(&cache->links, (struct link){ offset, to->links, via });
	to->links = cache->links.count - 1;
}

uint32_t cache_add_entry_stub(struct code_cache *cache, uint64_t address, struct destination *to,
			      enum fragment_kind kind, uint32_t onward)
{
	struct emitted emitted;
	struct cache_fragment stub = { address, .kind = kind };
	if (kind == FRAGMENT_INDIRECT_ENTRY)
		stub.chain = cache->chains[address % LOOKUP_TABLE_ENTRIES];
	cache_emit(cache, stub, NULL, &emitted);
	add_link(cache, to, emitted.final_link, FRAGMENT_BLOCK);
	translator()->link(cache->region.code, emitted.final_link, onward ?: cache->used);
	return emitted.entry;
}

// A jump to an exit stub needs no check for a full buffer, since the stub stops the thread anyway.
static void patch_link(struct code_cache *cache, uint64_t address, struct destination *to,
		       struct link link)
{
	uint32_t offset = block_or_exit_stub(cache, address, to);
	if (link.via == FRAGMENT_CALL_ENTRY || (link.via == FRAGMENT_JUMP_ENTRY && to->block)) {
		uint32_t *stub =
			link.via == FRAGMENT_CALL_ENTRY ? &to->call_entry : &to->jump_entry;
		if (!*stub)
			*stub = cache_add_entry_stub(cache, address, to, link.via, offset);
		offset = *stub;
	}
	translator()->link(cache->region.code, link.offset, offset);
}

void cache_link(struct code_cache *cache, uint32_t link, enum fragment_kind via, uint64_t address)
{
	struct destination *to = destination_map_put(&cache->destinations, address);
	add_link(cache, to, link, via);
	patch_link(cache, address, to, *vector_last(&cache->links));
}

void cache_relink(struct code_cache *cache, uint64_t address, struct destination *to)
{
	for (uint32_t index = to->links; index; index = cache->links.items[index].older)
		patch_link(cache, address, to, cache->links.items[index]);
}

const struct cache_fragment *cache_fragment_at(const struct code_cache *cache, uint64_t address)
{
	uint64_t offset = address - cache->region.layout.code;
	if (offset >= cache->used)
		return NULL;
	// The first fragment is at offset 0.
	const struct cache_fragment *all = cache->fragments.items;
	return &all[partition_point(i, cache->fragments.count, all[i].offset <= offset) - 1];
}

const struct cache_fragment *cache_recover(const struct code_cache *cache, const uint8_t *slots,
					   struct thread_state *state, struct recovery *ret)
{
	const struct cache_fragment *fragment = cache_fragment_at(cache, state_pc(state));
	if (!fragment)
		return NULL;
	struct code code = { { fragment->source, fragment->source_size }, fragment->native };
	struct decoded instructions[BLOCK_MAX_INSTRUCTIONS];
	size_t count = 0;
	for (uint64_t pc = fragment->native; pc < fragment->native + fragment->source_size;) {
		translator()->decode(code, pc, fragment->is_volatile, &instructions[count]);
		pc += instructions[count++].transfer.length;
	}
	bool is_found = translator()->recover(&cache->region.layout, fragment, instructions, count,
					      slots, state, ret);
	return is_found ? fragment : NULL;
}

uint32_t cache_partial_run(struct code_cache *cache, const struct task *task,
			   const struct cache_fragment *block, unsigned done)
{
	uint32_t *id = id_map_put(&cache->partial_runs, key_pair(block->offset, done));
	if (!*id)
		*id = 1 + reporter_run(&task->stream,
				       (struct code_run){ block->native, 0, block->lengths,
							  .count = done });
	return *id - 1;
}

static void drop(struct code_cache *cache, uint64_t address)
{
	struct destination *to = destination_map_get(&cache->destinations, address);
	to->block = 0;
	cache_relink(cache, address, to);
}

void cache_drop_block(struct code_cache *cache, const struct cache_fragment *block)
{
	if (destination_map_get(&cache->destinations, block->native)->block == block->offset)
		drop(cache, block->native);
}

bool cache_align_block(struct code_cache *cache, const struct cache_fragment *block)
{
	if (!block->is_volatile || block->is_aligned)
		return false;
	destination_map_get(&cache->destinations, block->native)->wants_alignment = true;
	cache_drop_block(cache, block);
	return true;
}

void cache_drop_range(struct code_cache *cache, uint64_t start, uint64_t end)
{
	map_for_each(slot, &cache->pages) {
		uint64_t page = map_key(&cache->pages, slot);
		if (page < start / SOURCE_PAGE || page * SOURCE_PAGE >= end)
			continue;
		address_list *blocks = &map_value(&cache->pages, slot);
		vector_for_each(address, blocks)
			drop(cache, *address);
		vector_free(blocks);
		page_map_remove(&cache->pages, page);
	}
}
