// The code cache of one address space, shared by all its threads. It changes while they run, so a
// fragment is complete before any jump leads to it, and only its links are ever overwritten. A
// block whose source has changed is unlinked, and its memory is not reused.
#pragma once

#include "engine/exact/translator/region.h"
#include "engine/exact/translator/target_code.h"

// The fragments for one native address, as offsets in the cache. 0 means none.
struct destination {
	uint32_t block, exit_stub;
	uint32_t indirect_entry, call_entry, jump_entry; // entry stubs
	uint32_t links; // the newest of the links to this address, as an index
	bool is_queued, wants_indirect_entry, wants_call_entry, wants_jump_entry, wants_alignment;
};

// A patchable jump. `older` is the index of the previous link to the same destination, or 0.
struct link {
	uint32_t offset, older;
	uint8_t via; // enum fragment_kind: the kind of fragment that the jump must lead to
};

DEFINE_MAP(destination_map, struct destination)
typedef VECTOR(uint64_t) address_list;
#define SOURCE_PAGE KIB(4)
DEFINE_MAP(page_map, address_list)

struct code_cache {
	struct shared_region region;
	struct target_code source;
	uint32_t used;
	VECTOR(struct cache_fragment) fragments; // by offset
	struct destination_map destinations;
	VECTOR(struct link) links;
	struct page_map pages; // for each page of the program, the blocks made from it
	uint32_t *chains; // for each entry of the lookup table, the first stub of its chain
	struct id_map partial_runs; // run ids plus 1, by block and number of instructions
	VECTOR(uint8_t *) copies; // of the blocks' original bytes, in chunks
	size_t copy_room;
	address_list queue, touched; // of the current batch
};

MUST_USE struct error *cache_create(struct task *task, bool logs_sp, struct code_cache **ret);
void cache_destroy(struct code_cache *cache, struct tracee *tracee);

// Returns the offset of the block for `address`. On a miss, it translates a batch (see batch.c).
enum enter_result cache_find_block(struct code_cache *cache, const struct task *task,
				   uint64_t address, bool wants_indirect_entry, uint32_t *ret,
				   const char **ret_refusal);

// These are for batch.c. The first two return the new fragment's entry. `decoded` is NULL except
// for a block.
uint32_t cache_emit(struct code_cache *cache, struct cache_fragment fragment,
		    const struct decoded_block *decoded, struct emitted *ret);
// The stub leads to the offset `onward`, or if that is 0, to the fragment that is emitted next.
uint32_t cache_add_entry_stub(struct code_cache *cache, uint64_t address, struct destination *to,
			      enum fragment_kind kind, uint32_t onward);
// Links a new jump to the current fragment for `address`, and records it for cache_relink().
void cache_link(struct code_cache *cache, uint32_t link, enum fragment_kind via, uint64_t address);
void cache_relink(struct code_cache *cache, uint64_t address, struct destination *to);

// The fragment that holds a run-time address, or NULL.
const struct cache_fragment *cache_fragment_at(const struct code_cache *cache, uint64_t address);
// Makes a state native, and returns the fragment that it was in, or NULL if it was in none.
const struct cache_fragment *cache_recover(const struct code_cache *cache, const uint8_t *slots,
					   struct thread_state *state, struct recovery *ret);
// Returns the id of a run of the block's first `done` instructions, which ends in no branch.
uint32_t cache_partial_run(struct code_cache *cache, const struct task *task,
			   const struct cache_fragment *block, unsigned done);

void cache_drop_block(struct code_cache *cache, const struct cache_fragment *block);
// Has a block translated again, to check its source with aligned reads. False if it does not check
// its source, or does so with aligned reads already.
bool cache_align_block(struct code_cache *cache, const struct cache_fragment *block);
void cache_drop_range(struct code_cache *cache, uint64_t start, uint64_t end);
