// Option parsing, on top of argp. Bad usage gets one line that names the mistake, and exit status
// 2: none of these functions returns in that case.
//
// scripts/manual makes the man pages and completions from what --help prints, and from the choices
// that options_choose() lists when it refuses a value.
#pragma once

#include <argp.h>

#include "base/error.h"

// Parses a command's arguments in order, and handles --help. `argv[0]` is the command's name.
void options_parse(const struct argp *argp, int argc, char **argv, void *input);

// What differs between sonde's own commands and OProfile's.
struct options_dialect {
	const char *program; // as the user typed it, such as "sonde report"
	int usage_status;
	// The options that all its commands have. Its parser gets no input, and calls
	// options_show_help().
	const struct argp *common;
};

// Borrows the dialect until the exit.
void options_set_dialect(const struct options_dialect *dialect);
// Whether `word` is an option whose value is the next word, as in -gF 99.
bool options_awaits_value(const struct argp *argp, const char *word);
// `flags` are those of argp_help().
__attribute__((noreturn)) void options_show_help(const struct argp_state *state, unsigned flags);

__attribute__((noreturn)) PRINTF(1) void options_fail(const char *format, ...);
// Takes an error for bad usage. It returns only for NULL.
void options_fail_on(struct error *err);

// The value of `option` as a whole number from `least` to `most`.
uint64_t options_number(const char *option, const char *text, uint64_t least, uint64_t most);

// Call it at the first operand. Returns the words from there on, which end with NULL, and makes
// argp skip them.
static inline char **options_take_command(struct argp_state *state)
{
	char **command = &state->argv[state->next - 1];
	state->next = state->argc;
	return command;
}

// The value of `option` as duration_parse() takes it. A number alone is in seconds.
uint64_t options_time_ns(const char *option, const char *text);
// The same, but it refuses 0.
uint64_t options_positive_time_ns(const char *option, const char *text);

// The value of `option` as a number from 0 to 100, which may end in %.
double options_percent(const char *option, const char *text);

// The value of `option` as a number of bytes, which may end in K, M, G or T, and is at least
// `least`.
uint64_t options_size(const char *option, const char *text, uint64_t least);

// The argp row for a --format that takes text or json. options_is_json() parses its value.
#define OPTIONS_TEXT_OR_JSON(key)                                        \
	{                                                                \
		"format", key, "FORMAT", 0, "text (the default) or json" \
	}
bool options_is_json(const char *text);

// The index of the item that `text` names, in an array whose items start with `const char *name`.
#define OPTIONS_CHOOSE(option, text, array) \
	options_choose(option, text, array, ARRAY_LEN(array), sizeof((array)[0]))
size_t options_choose(const char *option, const char *text, const void *items, size_t count,
		      size_t item_size);
