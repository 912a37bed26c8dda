// The linker's fingerprint of an ELF file: what tells two files with one path apart.
#pragma once

#include "base/util.h"

#define BUILD_ID_MAX 32

struct build_id {
	uint8_t size; // 0: the file has none
	uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_text {
	char hex[2 * BUILD_ID_MAX + 1];
};

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static inline struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text text = { 0 };
	for (size_t i = 0; i < id->size; i++) {
		text.hex[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
		text.hex[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
	}
	return text;
}
