// How a branches record lists its runs: a 16-bit word for an id below 32,768, else two, of which
// the first has its top bit set. Whole words leave the repeats of a loop easy for zstd to find.
#pragma once

#include "base/reader.h"

#define RUN_ID_LONG 0x8000

// Returns the next free word.
static inline uint16_t *run_id_put(uint16_t *out, uint32_t id)
{
	if (id >= RUN_ID_LONG)
		*out++ = RUN_ID_LONG | id >> 16;
	*out++ = (uint16_t)id;
	return out;
}

static inline uint32_t run_id_read(struct reader *r)
{
	uint32_t word = reader_u16(r);
	return word < RUN_ID_LONG ? word : (word - RUN_ID_LONG) << 16 | reader_u16(r);
}
