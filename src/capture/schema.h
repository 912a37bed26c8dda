// The fields of each kind of record, as one table that drives both the writer and the reader.
// Private to capture/.
#pragma once

#include "capture/records.h"

#define SCHEMA_MAX_FIELDS 20
#define SCHEMA_MAX_STRINGS 12 // fields of one record that are strings or bytes

enum schema_field_type {
	FIELD_END,
	FIELD_NUMBER, // unsigned LEB128
	FIELD_DELTA, // signed LEB128: the change since the last record of this kind
	FIELD_ID, // an id of kind `refers_to`: see schema_pack_id()
	FIELD_STRING, // the same, for a string that the struct holds as a pointer
	FIELD_BYTES, // a length, then the bytes of a struct span
	FIELD_BUILD_ID, // the same, for a struct build_id
};

struct schema_field {
	uint8_t type;
	uint8_t offset, size; // within the record's struct
	uint8_t refers_to; // the kind of record whose id the value is, or 0
	bool optional; // whether that id may be 0
	bool omitted_if_zero; // a value of 0 is not written, unless a later field is
	uint8_t limit; // if not 0, the value must be less: it is used as an index
};

extern const struct schema_field schema[CAPTURE_KIND_LIMIT][SCHEMA_MAX_FIELDS];

// What writer and reader both keep track of, record by record.
struct schema_state {
	uint32_t count[CAPTURE_KIND_LIMIT]; // of each kind: the newest id
	uint64_t previous[CAPTURE_KIND_LIMIT][SCHEMA_MAX_FIELDS]; // for FIELD_DELTA
};

#define SCHEMA_STATE_INIT ((struct schema_state){ .count[CAPTURE_STACK] = CAPTURE_ROOT_LIMIT - 1 })

// Fills in a record whose kind is set. `strings` is by id. False if it is malformed.
bool schema_decode(struct schema_state *state, char *const *strings, struct span payload,
		   struct capture_record *ret);

// Most references are to the definition just before, so that one has a code of its own.
static inline uint64_t schema_pack_id(uint32_t id, uint32_t newest)
{
	if (!id)
		return 0;
	return id == newest ? 1 : (uint64_t)id + 1;
}

static inline uint64_t schema_unpack_id(uint64_t code, uint32_t newest)
{
	if (!code)
		return 0;
	return code == 1 ? newest : code - 1;
}
