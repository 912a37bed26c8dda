// The notation in which types are written. Each macro in the first group is the initializer of a
// struct type; THE() makes a pointer of one, for a type that needs no name.
#pragma once

#include "syscall/types/types.h"

type_printer put_flags, put_enum, put_struct, put_array, put_pointer, put_bytes, put_chars,
	put_explained, put_mode;

// clang-format off
#define THE(...) (&(const struct type)__VA_ARGS__)

#define NAMED(printer, bytes, ...) \
	.put = printer, .size = bytes, .names = (const struct named_value[]){ __VA_ARGS__, { 0 } }
#define FLAGS(...) { NAMED(put_flags, 4, __VA_ARGS__) }
#define FLAGS_OF_SIZE(bytes, ...) { NAMED(put_flags, bytes, __VA_ARGS__) }
#define ENUM(...) { NAMED(put_enum, 4, __VA_ARGS__) }
#define ENUM_OF_SIZE(bytes, ...) { NAMED(put_enum, bytes, __VA_ARGS__) }

#define FIELDS(...) (const struct type_field[]){ __VA_ARGS__, { 0 } }
#define LAID_OUT(bytes, ...) .put = put_struct, .size = bytes, .fields = FIELDS(__VA_ARGS__)
#define STRUCT(bytes, ...) { LAID_OUT(bytes, __VA_ARGS__) }
// Shows those fields that were copied: a capture may be older than the last of them.
#define GROWING_STRUCT(bytes, ...) { LAID_OUT(bytes, __VA_ARGS__), .elastic = true }
// A result is a number first, so that scripts can read it: `32770 (RDWR|LARGEFILE)`.
#define EXPLAINED(type) { put_explained, 8, .target = type }
#define ARRAY(item, bytes) { .put = put_array, .size = bytes, .target = item }

#define POINTER(to, time, ...) { .put = put_pointer, .size = 8, .target = to, .when = time, __VA_ARGS__ }
#define READS(to) POINTER(to, ON_ENTRY, .how = SYSCALL_FIXED)
#define WRITES(to) POINTER(to, ON_EXIT, .how = SYSCALL_FIXED)
#define UPDATES(to) POINTER(to, ON_ENTRY | ON_EXIT, .how = SYSCALL_FIXED)
// Argument `count` is the number of items, or of bytes if `to` is elastic.
#define COUNTED(to, time, by, count) POINTER(to, time, .how = SYSCALL_BY_##by, .count_arg = count)

// The first variant that applies is taken.
#define DEPENDS(...) { .variants = (const struct variant[]){ __VA_ARGS__ } }
#define IF_BITS(arg, mask, value, type) { arg, mask, value, type }
#define IF_FLAG(arg, flag, type) { arg, flag, flag, type }
#define IF_EQUAL(arg, value, type) { arg, UINT32_MAX, value, type }
#define OTHERWISE(type) { 0, 0, 0, type }
#define IGNORED NULL

// Names, from the headers: BITS(O_, CREAT, EXCL) calls O_CREAT "CREAT". CHOICES() are the values of
// a group of bits. A name that covers several bits goes before those that it includes.
#define BITS(prefix, ...) EACH(BIT_OF, prefix, 0, __VA_ARGS__)
#define CHOICES(mask, prefix, ...) EACH(CHOICE_OF, prefix, mask, __VA_ARGS__)
#define VALUES(prefix, ...) CHOICES(UINT64_MAX, prefix, __VA_ARGS__)
// One at a time: for constants that depend on the CPU or are newer than the headers of Linux 6.1,
// and for those whose short name is a macro itself.
#define BIT(text, bit) { text, bit, bit }
#define VALUE(text, value) { text, value, UINT64_MAX }

#define BIT_OF(prefix, mask, name) BIT(#name, (uint32_t)prefix##name)
#define CHOICE_OF(prefix, mask, name) { #name, (uint32_t)prefix##name, mask }

// Applies a macro to each of up to 64 names: every scan by the preprocessor peels off one.
#define EACH(...) SCAN_64(EACH_STEP(__VA_ARGS__))
#define EACH_STEP(macro, prefix, mask, name, ...) \
	macro(prefix, mask, name) __VA_OPT__(, EACH_LATER PARENTHESES(macro, prefix, mask, __VA_ARGS__))
#define EACH_LATER() EACH_STEP
#define PARENTHESES ()
#define SCAN_64(...) SCAN_16(SCAN_16(SCAN_16(SCAN_16(__VA_ARGS__))))
#define SCAN_16(...) SCAN_4(SCAN_4(SCAN_4(__VA_ARGS__)))
#define SCAN_4(...) SCAN(SCAN(SCAN(SCAN(__VA_ARGS__))))
#define SCAN(...) __VA_ARGS__
// clang-format on

// Appends `A|B|0x40`, or nothing for no flags. True if it appended anything.
bool append_flags(struct buffer *out, const struct named_value *names, uint64_t flags);
// NULL if the value has no name.
const char *name_of(const struct named_value *names, uint64_t value);
// Prints the numbers of the bits that are set, with runs as `0-3` in text.
void put_bit_numbers(struct arg_decoder *d, struct span bits, size_t count);
// Prints the number of each bit as a `member`. In text, a set that has nearly all of the `count`
// there are is written by what it lacks: `~[KILL, STOP]`.
void put_set(struct arg_decoder *d, const struct type *member, uint64_t set, unsigned count);
// Prints the `count` items of which `bytes` has the first, or the `count` bytes of an elastic type.
void put_counted(struct arg_decoder *d, const struct type *item, struct span bytes, uint64_t count);
