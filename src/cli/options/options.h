// Option parsing from tables, on top of argp. Bad usage gets one line that names the mistake, and
// exit status 2: none of these functions returns in that case.
//
// scripts/manual makes the man pages and completions from what --help prints, and from the choices
// that options_choose() lists when it refuses a value.
#pragma once

#include <argp.h>

#include "base/error.h"
#include "profile/filter.h"

// One use of an option, or one operand, as its handler sees it.
struct option_call {
	void *input; // of the row's set
	const struct option_row *row;
	const char *option; // for messages, such as "--rows"; it lasts only for the call
	char *text; // the value or the operand; NULL if there is none
	struct argp_state *state;
	// For a handler to set: an operand then goes to the later sets, and an option is refused.
	bool declines;
};

// How a row's value is stored. The OPT_ macro of the same name describes each.
enum option_kind {
	OPTION_NOT_STORED,
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_OUTPUT,
	OPTION_PATH,
	OPTION_APPEND,
	OPTION_LIST,
	OPTION_NUMBER,
	OPTION_CHOICE,
	OPTION_ITEM,
	OPTION_JSON,
	OPTION_UINT64,
	OPTION_DOUBLE,
	OPTION_COMMAND,
};

// An option, or a heading if it has neither a name nor a letter. An OPT_ macro says where its value
// is stored. An option with neither that nor a handler is accepted and does nothing.
struct option_row {
	const char *name;
	char letter; // 0 for none
	const char *arg; // what the help calls the value; NULL if it takes none
	const char *doc;
	void (*handle)(struct option_call *call); // runs after the value is stored
	int tag; // for a handler that serves several rows
	int flags, group; // as in struct argp_option

	// How the value is stored. The OPT_ macros set all but `label`.
	enum option_kind kind;
	const char *label; // what messages call the option, if not --NAME
	size_t offset, size; // of the member of the input
	uint64_t least, most;
	const void *choices;
	size_t choice_count, choice_size;
	uint64_t (*parse_uint64)(const char *option, const char *text);
	double (*parse_double)(const char *option, const char *text);
};

// The options of a command, or some that commands share. They fill in one struct, the set's input.
struct option_set {
	const struct option_row *rows;
	size_t row_count;
	struct option_row operands; // a set that leaves it zeroed takes none
	void (*start)(void *input); // before the first argument
	void (*finish)(void *input); // after the last, and after the children have finished
	struct option_child {
		const struct option_set *set;
		size_t offset; // of its input, within the parent's
		const char *heading;
		int group;
	} children[4]; // at most three, and then a zeroed one
	const char *args_doc, *doc; // these three are as in struct argp
	char *(*help_filter)(int key, const char *text, void *input);
};

#define OPT_ROWS(array) .rows = (array), .row_count = ARRAY_LEN(array)

// The macros below name a member of OPT_INPUT, which a file defines as the type of its set's input.
// A member of the wrong type does not compile.
#define OPT_MEMBER(member) (((OPT_INPUT *)0)->member)
#define OPT_STORE(how, type, member)                \
	.kind = (how), .size = sizeof(type),        \
	.offset = _Generic(OPT_MEMBER(member), type \
			   : offsetof(OPT_INPUT, member))
#define OPT_CHILD(child, member) .set = &(child), .offset = offsetof(OPT_INPUT, member)

#define OPT_FLAG(member) OPT_STORE(OPTION_FLAG, bool, member)
#define OPT_TEXT(member) OPT_STORE(OPTION_TEXT, const char *, member)
// A file's name, or NULL for "-".
#define OPT_OUTPUT(member) OPT_STORE(OPTION_OUTPUT, const char *, member)
// A path with a leading ~ expanded, which the input owns.
#define OPT_PATH(member) OPT_STORE(OPTION_PATH, char *, member)
// The first appends the value, and the second each word of a comma list, which it splits in place.
#define OPT_APPEND(member) OPT_STORE(OPTION_APPEND, struct words, member)
#define OPT_LIST(member) OPT_STORE(OPTION_LIST, struct words, member)
// As options_number(), into any integer.
#define OPT_NUMBER(member, from, to) \
	OPT_STORE(OPTION_NUMBER, typeof(+OPT_MEMBER(member)), member), .least = (from), .most = (to)
// As OPTIONS_CHOOSE(). The first stores the index in an enum or a bool, and the second a pointer.
#define OPT_CHOICE(member, array) \
	OPT_STORE(OPTION_CHOICE, typeof(OPT_MEMBER(member)), member), OPT_AMONG(array)
#define OPT_ITEM(member, array) \
	OPT_STORE(OPTION_ITEM, typeof(&(array)[0]), member), OPT_AMONG(array)
#define OPT_AMONG(array) \
	.choices = (array), .choice_count = ARRAY_LEN(array), .choice_size = sizeof((array)[0])
// Whether the value is json rather than text.
#define OPT_JSON(member) OPT_STORE(OPTION_JSON, bool, member)
// What `parse` returns, such as options_time_ns() or options_percent().
#define OPT_UINT64(member, parse) \
	OPT_STORE(OPTION_UINT64, uint64_t, member), .parse_uint64 = (parse)
#define OPT_DOUBLE(member, parse) OPT_STORE(OPTION_DOUBLE, double, member), .parse_double = (parse)
// For operands: the first one and all the words after it, which end with NULL.
#define OPT_COMMAND(member) OPT_STORE(OPTION_COMMAND, char **, member)

// The whole row of the usual --format.
#define OPT_TEXT_OR_JSON(letter, member)                                                   \
	{                                                                                  \
		"format", letter, "FORMAT", "text (the default) or json", OPT_JSON(member) \
	}

// The whole row of --frames, for an enum shown_frames or a bool that is true for all.
extern const char *const options_frames[2];
#define OPT_FRAMES(member)                                                             \
	{                                                                              \
		"frames", 0, "WHICH",                                                  \
			"folded (the default), or all for a runtime's own frames too", \
			OPT_CHOICE(member, options_frames)                             \
	}

// Parses a command's arguments in order, and handles --help. `argv[0]` is the command's name.
void options_parse(const struct option_set *set, int argc, char **argv, void *input);

// What differs between sonde's own commands and OProfile's.
struct options_dialect {
	const char *program; // as the user typed it, such as "sonde report"
	int usage_status;
	// The options that all its commands have. Their handlers use no input, and
	// call options_show_help().
	const struct option_set *common;
};

// Borrows the dialect until the exit.
void options_set_dialect(const struct options_dialect *dialect);
// Whether `word` is an option whose value is the next word, as in -gF 99.
bool options_awaits_value(const struct option_set *set, const char *word);
// `flags` are those of argp_help().
__attribute__((noreturn)) void options_show_help(const struct argp_state *state, unsigned flags);
// Prints the help of one set on standard error, without the common options.
void options_print_help(const struct option_set *set);

__attribute__((noreturn)) PRINTF(1) void options_fail(const char *format, ...);
// Takes an error for bad usage. It returns only for NULL.
void options_fail_on(struct error *err);

// The value of `option` as a whole number from `least` to `most`.
uint64_t options_number(const char *option, const char *text, uint64_t least, uint64_t most);

// The value of `option` as duration_parse() takes it. A number alone is in seconds.
uint64_t options_time_ns(const char *option, const char *text);
// The same, but it refuses 0.
uint64_t options_positive_time_ns(const char *option, const char *text);

// The value of `option` as a number from 0 to 100, which may end in %.
double options_percent(const char *option, const char *text);

// The value of `option` as a number of bytes, which may end in K, M, G or T, and is at least
// `least`.
uint64_t options_size(const char *option, const char *text, uint64_t least);

// The index of the item that `text` names, in an array whose items start with `const char *name`.
#define OPTIONS_CHOOSE(option, text, array) \
	options_choose(option, text, array, ARRAY_LEN(array), sizeof((array)[0]))
size_t options_choose(const char *option, const char *text, const void *items, size_t count,
		      size_t item_size);
