// The translated code of one address space, which all its threads share. It changes while they run:
// a piece is complete before any jump leads to it, and is never overwritten. A unit whose source
// has changed is only cut off from the rest.
#pragma once

#include "engine/exact/translator/region.h"
#include "engine/exact/translator/target_code.h"

struct cached_fragment {
	struct cache_fragment fragment;
	uint32_t lengths; // of a unit's instructions, in the runs' pool
};

// What the cache has for one native address. Offsets are 0 for none.
struct destination {
	uint32_t block, exit_stub;
	uint32_t indirect_entry, call_entry, jump_entry; // the entries of its doors
	uint32_t links; // the newest of the jumps that want it
	bool is_queued, wants_indirect_entry, wants_call_entry, wants_jump_entry, wants_alignment;
};

struct link {
	uint32_t offset, older;
	uint8_t via; // enum fragment_kind: what it leads to
};

DEFINE_MAP(destination_map, struct destination)
typedef VECTOR(uint64_t) address_list;
#define SOURCE_PAGE KIB(4)
DEFINE_MAP(page_map, address_list)

struct code_cache {
	struct shared_region region;
	struct target_code source;
	uint32_t used;
	VECTOR(struct cached_fragment) fragments; // by offset
	struct destination_map destinations;
	VECTOR(struct link) links;
	struct page_map pages; // the units with source in each
	uint32_t *chains; // the first landing for each entry of the table
	struct id_map partial_runs; // by unit and length
	VECTOR(uint8_t *) copies; // of sources, in blocks
	size_t copy_room;
	address_list queue, touched; // of the current batch
};

MUST_USE struct error *cache_create(struct task *task, bool logs_sp, struct code_cache **ret);
void cache_destroy(struct code_cache *cache, struct tracee *tracee);

// Gives the offset of the unit for `address`. If that is new, it translates what follows it too.
enum enter_result cache_find_block(struct code_cache *cache, const struct task *task,
				   uint64_t address, bool wants_indirect_entry, uint32_t *ret,
				   const char **ret_refusal);

// These are for a batch. The first two return the new piece's entry. Only a unit has an outline.
uint32_t cache_emit(struct code_cache *cache, struct cached_fragment fragment,
		    const struct decoded_block *decoded, struct emitted *ret);
// The door leads to the offset `onward`, or for 0 to the piece that comes next.
uint32_t cache_add_entry_stub(struct code_cache *cache, struct destination *to,
			      struct cache_fragment fragment, uint32_t onward);
// Aims a new link at what there is for `address`, and remembers it for when that changes.
void cache_link(struct code_cache *cache, uint32_t link, enum fragment_kind via, uint64_t address);
void cache_relink(struct code_cache *cache, uint64_t address, struct destination *to);

// The piece that holds a run-time address, or NULL.
const struct cached_fragment *cache_fragment_at(const struct code_cache *cache, uint64_t address);
// Makes a state native, and returns the piece that it was in; NULL if that is none of ours.
const struct cached_fragment *cache_recover(const struct code_cache *cache, const uint8_t *slots,
					    struct thread_state *state, struct recovery *ret);
// The run of a unit's first `done` instructions, with no branch.
uint32_t cache_partial_run(struct code_cache *cache, const struct task *task,
			   const struct cached_fragment *block, unsigned done);

void cache_drop_block(struct code_cache *cache, const struct cached_fragment *block);
// Replaces a unit whose own reads may be misaligned. False if this one has none.
bool cache_align_block(struct code_cache *cache, const struct cached_fragment *block);
void cache_drop_range(struct code_cache *cache, uint64_t start, uint64_t end);
