// Reading machine code by address.
#pragma once

#include "arch/arch.h"

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

static inline bool code_contains(struct code code, uint64_t address)
{
	return address - code.address < code.bytes.size;
}

// A reader from `address` to the end of `code`. From an address outside it, reads overrun.
static inline struct reader code_reader(struct code code, uint64_t address)
{
	return reader_at(code.bytes, address - code.address);
}

static inline bool code_matches(struct code code, uint64_t address, const void *bytes, size_t size)
{
	struct reader r = code_reader(code, address);
	struct span span = reader_span(&r, size);
	return span.data && memcmp(span.data, bytes, size) == 0;
}
