// The type of an argument, of a result, or of something that they point to. A type says both what
// to copy and how to print it, so the two cannot disagree. Types are constant data, written with
// the macros of types/define.h.
#pragma once

#include "syscall/model/call.h"
#include "syscall/types/emit.h"

// The 64-bit ABIs come first: only they have types.
enum abi {
	ABI_X86_64,
	ABI_AARCH64,
	ABI_I386,
	ABI_ARM,
	ABI_OTHER
};
#define TYPED_ABIS ABI_I386

// A call that is being printed.
struct arg_decoder {
	struct emitter emit;
	const struct syscall_call *call;
	enum abi abi;
	bool in_result;
	bool on_exit; // what is being printed was written by the kernel
};

// A constant, which applies if (number & mask) == value.
struct named_value {
	const char *text; // NULL ends a list
	uint64_t value, mask;
};

enum field_shown {
	ALWAYS,
	IF_SET,
	IN_JSON
};

struct type_field {
	const char *name; // NULL ends a list
	uint16_t offset;
	const struct type *type;
	enum field_shown shown;
};

// What a type is if (args[arg] & mask) == value. The last of a list has mask 0, so always applies.
struct variant {
	uint32_t arg, mask, value;
	const struct type *type; // NULL if the call ignores the argument
};

enum copy_time {
	ON_ENTRY = 1,
	ON_EXIT = 2
};

struct type;
// `bytes` are the value's own: a register's, a field's, or those behind a pointer.
typedef void type_printer(struct arg_decoder *d, const struct type *type, struct span bytes);

struct type {
	type_printer *put;
	uint16_t size;
	bool elastic; // the call gives the length; `size` is the limit, or 0 for the string size
	bool in_bits; // that length counts bits
	// Records follow each other in that length, at multiples of 8. Each holds its own size.
	struct {
		uint8_t offset, size; // of that member; 0 if the type is no record
	} record;

	const struct named_value *names; // of flags or an enumeration
	const struct type_field *fields; // of a struct
	const struct variant *variants; // if other arguments decide what it is
	const struct type *on_aarch64; // if it differs there

	// For a pointer or a descriptor: what to copy.
	uint8_t when; // of enum copy_time; 0 for nothing
	uint8_t how, count_arg; // as in a rule
	bool needs_result; // a call that returns 0 has not written to it
	const struct type *target;
};

static inline const struct type *type_on(const struct type *type, enum abi abi)
{
	return abi == ABI_AARCH64 && type->on_aarch64 ? type->on_aarch64 : type;
}

// What `type` is in this call; NULL if it is ignored.
const struct type *type_resolve(const struct type *type, const struct syscall_call *call);

// Adds the rules for argument `arg`, or for the result if that is SYSCALL_ARGS.
void type_plan(const struct type *type, enum abi abi, unsigned arg, size_t string_size,
	       struct syscall_plan *plan);
void plan_add_rule(struct syscall_plan *plan, struct syscall_rule rule);

// Prints the value at the start of `bytes`.
void put_value(struct arg_decoder *d, const struct type *type, struct span bytes);
void put_number(struct arg_decoder *d, const struct type *type, uint64_t number);
// Prints, as members of the open object, those of `fields` that lie within `bytes`.
void put_fields(struct arg_decoder *d, const struct type_field *fields, struct span bytes);

// The longest copy of that kind from `address`. Its `data` is NULL if there is none.
struct span find_copy(const struct syscall_call *call, enum syscall_copy_kind kind,
		      uint64_t address);
// The memory at `address`, from the call's exit if `d->on_exit`, and otherwise from its entry.
struct span find_memory(const struct arg_decoder *d, uint64_t address);

// The number that up to 8 bytes hold.
static inline uint64_t number_in(struct span bytes)
{
	struct reader r = reader_at(bytes, 0);
	switch (bytes.size) {
	case 1:
		return reader_u8(&r);
	case 2:
		return reader_u16(&r);
	case 4:
		return reader_u32(&r);
	default:
		return reader_u64(&r);
	}
}

// As much of that range as `bytes` has.
static inline struct span part_of(struct span bytes, size_t offset, uint64_t size)
{
	if (offset >= bytes.size)
		return (struct span){ bytes.data, 0 };
	return (struct span){ bytes.data + offset, MIN(size, bytes.size - offset) };
}

static inline struct span before_nul(struct span bytes)
{
	return part_of(bytes, 0, bytes.size ? strnlen((const char *)bytes.data, bytes.size) : 0);
}
