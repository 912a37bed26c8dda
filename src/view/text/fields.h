// Named values for scripts, as a JSON object or a line of CSV. One function can so describe a row
// for both formats, and give the CSV its header too.
#pragma once

#include "base/buffer.h"

enum fields_syntax {
	FIELDS_JSON, // on one line
	FIELDS_JSON_LINES, // a line each
	FIELDS_CSV,
	FIELDS_CSV_HEADER, // the names alone
};

// Start it zeroed but for the first two members. Braces and newlines are left to the caller.
struct fields {
	struct buffer *out;
	enum fields_syntax syntax;
	size_t count;
};

// Starts a field. Returns whether the caller is to append its value.
bool fields_key(struct fields *fields, const char *key);

// NULL is null in JSON, and empty in CSV.
void fields_text(struct fields *fields, const char *key, const char *text);
void fields_number(struct fields *fields, const char *key, uint64_t number);
void fields_percent(struct fields *fields, const char *key, double percent);
void fields_flag(struct fields *fields, const char *key, bool flag);
// As a string, since JSON numbers lose the low bits of a kernel address.
void fields_address(struct fields *fields, const char *key, uint64_t address);
