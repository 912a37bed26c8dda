// The contents of an unwind table: for each address, a rule for finding the caller. The CFA, or
// canonical frame address, is the caller's sp at the call. Private to unwind/.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/vector.h"
#include "image/image.h"

enum rule_kind {
	// These two are the fast path: the CFA is sp or fp plus an offset, and the rule has all
	// else.
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_LAYOUT,
	RULE_CFI_ROW,
	RULE_SIGNAL, // the trampoline that a signal handler returns to
	RULE_OUTERMOST,
	RULE_FAKE_RETURN, // a function's start, put at the bottom of a new stack
	RULE_NONE, // there is no CFI, so a guess is needed
	RULE_OPAQUE, // Go code that has changed stacks, where any guess would be wrong
	RULE_HANDOVER, // never in a table: a language runtime claims the code
};

struct rule {
	int32_t cfa_offset;
	int16_t ra_at, fp_at; // offsets from the CFA; fp_at is 0 while fp is unchanged
	uint32_t index; // into the table's `rows` for RULE_CFI_ROW, else its `layouts`
	uint8_t kind;
	bool follows_call; // a call precedes the address, or the code cannot be read
	bool has_frame_record; // fp is known to point at one, although the rule goes by sp
};

// The result of analysing the code, for where CFI is absent or gives no plausible caller.
struct guess {
	bool has_layout;
	bool is_entry;
	uint32_t index; // into the table's `layouts`
};

DEFINE_MAP(rule_map, struct rule)
DEFINE_MAP(guess_map, struct guess)

struct unwind_table {
	// No two tables have the same, and a table gets a new one when it is cleared.
	_Atomic uint64_t version;
	const struct arch *arch;
	struct image *image; // NULL for generated code
	image_memory_reader *read;
	void *context;

	struct rule_map rules;
	struct guess_map guesses;
	VECTOR(struct frame_layout) layouts; // few are distinct, so rules share them
	struct id_map layouts_by_hash; // index + 1
	VECTOR(Dwarf_Frame *) rows;
	uint8_t *window; // holds `last_read`
	struct code last_read; // of generated code
	// Guards the seven members above, and the image's CFI, which libdw changes as it reads it.
	// It comes last, so as not to share a cache line with `version`.
	pthread_mutex_t lock;
};

#define RULE_CACHE_BITS 13

struct unwind_cache {
	struct cached_rule {
		uint64_t key, version;
		struct rule rule;
	} slots[1 << RULE_CACHE_BITS];
};

// A return address belongs to the call before it, so it has a rule of its own.
static inline uint64_t rule_key(uint64_t address, bool is_return)
{
	return address << 1 | is_return;
}

// These take the table's lock, unless `cache` has the rule. `cache` may be NULL.
struct rule rule_in_table(struct unwind_table *table, uint64_t address, bool is_return);

static inline struct rule rule_at(struct unwind_cache *cache, struct unwind_table *table,
				  uint64_t address, bool is_return)
{
	if (unlikely(!cache))
		return rule_in_table(table, address, is_return);
	uint64_t key = rule_key(address, is_return);
	uint64_t version = atomic_load_explicit(&table->version, memory_order_relaxed);
	struct cached_rule *slot = &cache->slots[(key + (version << 24)) * 0x9e3779b97f4a7c15 >>
						 (64 - RULE_CACHE_BITS)];
	if (unlikely(slot->key != key || slot->version != version))
		*slot = (struct cached_rule){ key, version,
					      rule_in_table(table, address, is_return) };
	return slot->rule;
}

// If the guess has a layout, that is copied to `ret_layout`, which may be NULL.
struct guess guess_at(struct unwind_table *table, uint64_t address, bool is_return,
		      struct frame_layout *ret_layout);
