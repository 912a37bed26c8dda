// The named values of one row, as members of a JSON object or as a line of CSV. One function can
// then describe a row for both formats, and for the header of the CSV too.
#pragma once

#include "base/json.h"

enum fields_syntax {
	FIELDS_JSON,
	FIELDS_JSON_LINES, // a line for each member
	FIELDS_CSV,
	FIELDS_CSV_HEADER, // the names alone
};

// Start it zeroed but for the first two members. The caller opens and closes the JSON object, or
// ends the line of CSV.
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
void fields_address(struct fields *fields, const char *key, uint64_t address);
