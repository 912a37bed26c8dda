// How to find the caller from each address of one piece of code, worked out when first needed and
// then cached. Every process that maps a file shares its table. Any thread may use a table.
#pragma once

#include "image/image.h"

struct unwind_table;

// For the code of `image`, which is borrowed. Its CPU must be one that sonde supports.
struct unwind_table *unwind_table_create(struct image *image);

// For generated code, whose bytes come from `read`. Its addresses are run-time addresses.
struct unwind_table *unwind_table_create_live(const struct arch *arch, image_memory_reader *read,
					      void *context);

void unwind_table_destroy(struct unwind_table *table);

// NULL for generated code.
const struct image *unwind_table_image(const struct unwind_table *table);

// Whether the stack at `address` is as a call leaves it, which is not so in a function's cold part.
bool unwind_table_is_callable(struct unwind_table *table, uint64_t address);

// Drops what was cached, for code that may have been replaced since. Other threads may go on using
// the table only if it is for generated code.
void unwind_table_clear(struct unwind_table *table);

// The rules that one thread has used lately, from any tables. They are found without a lock.
struct unwind_cache;

struct unwind_cache *unwind_cache_create(void);
void unwind_cache_destroy(struct unwind_cache *cache);
