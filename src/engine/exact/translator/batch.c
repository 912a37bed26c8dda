// Handles a miss in the code cache: translates the missing block, and in the same batch the blocks
// that the thread is likely to reach soon.
#include "engine/exact/translator/cache.h"

#define COPY_CHUNK_SIZE KIB(256)
// A miss costs a ptrace stop, which takes as long as translating a dozen blocks.
#define MOST_BLOCKS_AHEAD 128
// Called functions are translated ahead only while the batch is smaller than this.
#define MOST_BLOCKS_FOR_CALLEES 12
// Enough for one batch, and for the exit stubs that dropping blocks may require.
#define RESERVE MIB(96)

static const uint8_t *keep_copy(struct code_cache *cache, struct span bytes)
{
	if (cache->copy_room < bytes.size) {
		vector_push(&cache->copies, xmalloc(COPY_CHUNK_SIZE));
		cache->copy_room = COPY_CHUNK_SIZE;
	}
	cache->copy_room -= bytes.size;
	return memcpy(*vector_last(&cache->copies) + cache->copy_room, bytes.data, bytes.size);
}

// A jump of the current batch, which is linked once the batch is complete.
struct new_link {
	uint64_t target;
	uint32_t offset;
	uint8_t via;
};

struct translation_batch {
	struct code_cache *cache;
	const struct task *task;
	VECTOR(struct new_link) links;
	address_list callees;
	// The address whose block could follow the last one without a jump; or 0.
	uint64_t successor;
	struct decoded_block decoded;
	struct emitted emitted;
};

static void enqueue(struct code_cache *cache, uint64_t address, struct destination *to)
{
	if (!to->is_queued && (!to->block || (to->wants_indirect_entry && !to->indirect_entry))) {
		to->is_queued = true;
		vector_push(&cache->queue, address);
	}
}

static void request_block(struct code_cache *cache, uint64_t address, bool wants_indirect_entry)
{
	struct destination *to = destination_map_put(&cache->destinations, address);
	to->wants_indirect_entry |= wants_indirect_entry;
	enqueue(cache, address, to);
}

static void add_indirect_entry(struct code_cache *cache, uint64_t address, struct destination *to)
{
	to->indirect_entry =
		cache_add_entry_stub(cache, address, to, FRAGMENT_INDIRECT_ENTRY, to->block);
	cache->chains[address % LOOKUP_TABLE_ENTRIES] = to->indirect_entry;
}

// A new block comes straight after its most likely entry stub, which then falls through into it.
static void add_fallthrough_entry(struct code_cache *cache, uint64_t address,
				  struct destination *to)
{
	if (to->wants_call_entry)
		to->call_entry = cache_add_entry_stub(cache, address, to, FRAGMENT_CALL_ENTRY, 0);
	else if (to->wants_jump_entry)
		to->jump_entry = cache_add_entry_stub(cache, address, to, FRAGMENT_JUMP_ENTRY, 0);
}

static void follow_link(struct translation_batch *batch, struct new_link link)
{
	struct destination *to = destination_map_put(&batch->cache->destinations, link.target);
	to->wants_call_entry |= link.via == FRAGMENT_CALL_ENTRY;
	to->wants_jump_entry |= link.via == FRAGMENT_JUMP_ENTRY;
	vector_push(&batch->links, link);
	if (link.via == FRAGMENT_CALL_ENTRY)
		vector_push(&batch->callees, link.target);
	else
		enqueue(batch->cache, link.target, to);
	if (link.via == FRAGMENT_BLOCK && link.offset == batch->emitted.final_link && !to->block)
		batch->successor = link.target;
}

static void follow_exits(struct translation_batch *batch, const struct cache_fragment *block)
{
	uint64_t next = block->native + block->source_size;
	for (size_t i = 0; i < batch->emitted.exit_count; i++) {
		const struct block_exit *exit = &batch->emitted.exits[i];
		reporter_run(&batch->task->stream,
			     (struct code_run){ block->native, exit->target, block->lengths,
						.count = exit->done,
						.kind = branch_kind_of(exit->kind),
						.is_indirect = exit->is_indirect });
		if (exit->link)
			follow_link(batch,
				    (struct new_link){ exit->target, exit->link, exit->via });
		if (exit->kind == TRANSFER_CALL)
			follow_link(batch, (struct new_link){ next, batch->emitted.return_link,
							      FRAGMENT_BLOCK });
	}
}

static void add_block(struct translation_batch *batch, uint64_t address, struct destination *to)
{
	struct code_cache *cache = batch->cache;
	const struct reported_stream *stream = &batch->task->stream;
	const struct decoded_block *decoded = &batch->decoded;
	uint8_t lengths[BLOCK_MAX_INSTRUCTIONS];
	for (size_t i = 0; i < decoded->count; i++)
		lengths[i] = decoded->instructions[i].transfer.length;
	struct cache_fragment block = {
		.native = address,
		.source = keep_copy(cache, decoded->bytes),
		.source_size = decoded->bytes.size,
		.first_run = stream->runs->logs_sp.count,
		.kind = FRAGMENT_BLOCK,
		.is_volatile = decoded->is_volatile,
		.is_aligned = to->wants_alignment,
		.rseq_before = decoded->rseq ? address - decoded->rseq->start : 0,
		.rseq_after = decoded->rseq ? decoded->rseq->end - address : 0,
		.lengths = reporter_lengths(stream, lengths, decoded->count),
	};
	to->block = cache_emit(cache, block, decoded, &batch->emitted);
	for (uint64_t page = address / SOURCE_PAGE;
	     page * SOURCE_PAGE < address + decoded->bytes.size; page++) {
		address_list *blocks = page_map_put(&cache->pages, page);
		vector_push(blocks, address);
	}
	follow_exits(batch, &block);
}

static bool has_block(void *cache, uint64_t address)
{
	const struct destination *to =
		destination_map_get(&((struct code_cache *)cache)->destinations, address);
	return to && (to->block || to->is_queued);
}

static void translate(struct translation_batch *batch, uint64_t address)
{
	struct code_cache *cache = batch->cache;
	struct destination *to = destination_map_get(&cache->destinations, address);
	bool needs_block = !to->block;
	to->is_queued = false;
	batch->successor = 0;
	if (needs_block) {
		target_code_read_block(&cache->source, batch->task->tracee->tid, address, has_block,
				       cache, &batch->decoded);
		if (!batch->decoded.count)
			return;
	}
	vector_push(&cache->touched, address);
	if (to->wants_indirect_entry && !to->indirect_entry)
		add_indirect_entry(cache, address, to);
	else if (needs_block)
		add_fallthrough_entry(cache, address, to);
	if (needs_block)
		add_block(batch, address, to);
}

// Links the new code's own jumps first, and only then those that let running threads into it.
static void publish(struct translation_batch *batch)
{
	struct code_cache *cache = batch->cache;
	vector_for_each(link, &batch->links)
		cache_link(cache, link->offset, link->via, link->target);
	vector_for_each(address, &cache->touched) {
		struct destination *to = destination_map_get(&cache->destinations, *address);
		size_t entry = *address % LOOKUP_TABLE_ENTRIES;
		if (to->exit_stub)
			cache_relink(cache, *address, to);
		__atomic_store_n(&cache->region.table[entry],
				 cache->region.layout.code + cache->chains[entry],
				 __ATOMIC_RELEASE);
	}
}

// Returns why the first address in the queue cannot be translated, or NULL.
static const char *translate_ahead(struct code_cache *cache, const struct task *task)
{
	struct translation_batch batch; // too large to zero at each miss
	batch.cache = cache;
	batch.task = task;
	batch.links = (typeof(batch.links)){ 0 };
	batch.callees = (address_list){ 0 };
	batch.decoded.refusal = NULL;
	target_code_refresh(&cache->source, task);
	translate(&batch, cache->queue.items[0]);
	const char *refusal = batch.decoded.refusal;

	size_t done = 1, callees_done = 0;
	for (; done < MOST_BLOCKS_AHEAD; done++) {
		while (batch.successor && cache->touched.count < MOST_BLOCKS_AHEAD)
			translate(&batch, batch.successor);
		while (done == cache->queue.count && done < MOST_BLOCKS_FOR_CALLEES &&
		       callees_done < batch.callees.count)
			request_block(cache, batch.callees.items[callees_done++], false);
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

enum enter_result cache_find_block(struct code_cache *cache, const struct task *task,
				   uint64_t address, bool wants_indirect_entry, uint32_t *ret,
				   const char **ret_refusal)
{
	if (cache->used > CODE_CACHE_SIZE - RESERVE)
		return ENTER_NEEDS_RESTART;
	*ret_refusal = NULL;
	for (int attempt = 0; attempt < 2 && !*ret_refusal; attempt++) {
		request_block(cache, address, wants_indirect_entry);
		if (cache->queue.count)
			*ret_refusal = translate_ahead(cache, task);
		if ((*ret = destination_map_get(&cache->destinations, address)->block))
			return ENTER_OK;
		// A stack grows without a system call, and may be executable.
		cache->source.ranges_are_current = false;
	}
	return *ret_refusal ? ENTER_REFUSED : ENTER_WOULD_FAULT;
}
