#include "compat/report/selection_options.h"

#include <limits.h>

#include "base/file.h"
#include "compat/tool.h"

static void expand_home(struct term *term)
{
	vector_for_each(value, term) {
		AUTO_FREE char *typed = value->text;
		value->text = path_expand_home(typed);
	}
}

// Captures name a binary by its real path, so this adds the real path of each value. A deleted
// binary may still have samples, so its path is just made absolute.
static void add_real_paths(struct term *term)
{
	expand_home(term);
	AUTO_FREE char *here = realpath(".", NULL);
	for (size_t i = 0, typed = term->count; i < typed; i++) {
		const char *text = term->items[i].text;
		char *path = realpath(text, NULL);
		if (!path && here && *text != '/' && strchr(text, '/'))
			path = xasprintf("%s/%s", here, text + (starts_with(text, "./") ? 2 : 0));
		if (path)
			vector_push(term, (struct term_value){ path });
	}
}

static void finish(void *input)
{
	struct selection_options *options = input;
	struct error *err = specifications_parse(&options->words, &options->specifications);
	if (err)
		exit(cli_finish(err));
	if (options->specifications.count > 1 && !options->allows_difference)
		options_fail("differential profiles not allowed");
	array_for_each(specification, options->specifications.items) {
		for (size_t tag = TAG_BARE; tag <= TAG_LIB_IMAGE_EXCLUDE; tag++)
			add_real_paths(&specification->terms[tag]);
		expand_home(&specification->terms[TAG_ARCHIVE]);
	}
	expand_home(&options->binary_dirs);
}

static void check_dir(struct option_call *call)
{
	if (!*call->text)
		options_fail("--session-dir needs a directory");
}

static void add_binary_dirs(struct option_call *call)
{
	struct selection_options *options = call->input;
	term_add_list(&options->binary_dirs, call->text);
}

static void add_root(struct option_call *call)
{
	struct selection_options *options = call->input;
	vector_push(&options->binary_dirs, (struct term_value){ xstrdup(call->text) });
}

#define OPT_INPUT struct selection_options
static const struct option_row place_rows[] = {
	{ .doc = "Where things are:", .group = 8 },
	{ "session-dir", 0, "DIR", "Read the sessions in DIR", check_dir, OPT_PATH(session_dir) },
	{ "image-path", 'p', "DIRS", "Look for binaries in these too", add_binary_dirs },
	{ "root", 'R', "DIR", "Look for binaries under DIR first", add_root },
	{ "verbose", 'V', "LIST", .handle = tool_ignore, .flags = OPTION_HIDDEN },
};

const struct option_set selection_option_set = {
	OPT_ROWS(place_rows),
	.operands = { OPT_APPEND(words) },
	.finish = finish,
};

static void add_merges(struct option_call *call)
{
	struct selection_options *options = call->input;
	static const struct {
		const char *name;
		unsigned axes;
	} choices[] = {
		{ "cpu", MERGE_CPU },
		{ "tid", MERGE_TID },
		{ "tgid", MERGE_TGID | MERGE_TID },
		{ "lib", MERGE_LIB },
		{ "unitmask", MERGE_UNIT_MASK },
		{ "all", UINT_MAX },
	};
	term_add_list(&options->merge_names, call->text);
	vector_for_each(name, &options->merge_names)
		options->merge |= choices[OPTIONS_CHOOSE("--merge", name->text, choices)].axes;
}

static void add_symbols(struct option_call *call)
{
	struct selection_options *options = call->input;
	term_add_list(call->row->letter == 'i' ? &options->included : &options->excluded,
		      call->text);
}

static const char *const demanglings[] = { "normal", "none", "smart" };

static const struct option_row symbol_rows[] = {
	{ .doc = "What to count:", .group = 7 },
	{ "include-symbols", 'i', "LIST", "Only these symbols", add_symbols },
	{ "exclude-symbols", 'e', "LIST", "All but these symbols", add_symbols },
	{ "threshold", 't', "PERCENT", "Hide what has a smaller share",
	  OPT_DOUBLE(threshold, options_percent) },
	{ "exclude-dependent", 'x', NULL, "Leave out a program's libraries and kernel",
	  OPT_FLAG(excludes_dependent) },
	{ "merge", 'm', "LIST", "Sum over cpu, tid, tgid, lib, unitmask or all", add_merges },
	{ "demangle", 'D', "HOW", "none, normal (the default) or smart",
	  OPT_CHOICE(demangling, demanglings) },
};

const struct option_set selection_symbols_option_set = { OPT_ROWS(symbol_rows) };

void selection_options_deinit(struct selection_options *options)
{
	vector_free(&options->words);
	specifications_free(&options->specifications);
	free(options->session_dir);
	term_free(&options->binary_dirs);
	term_free(&options->included);
	term_free(&options->excluded);
	term_free(&options->merge_names);
}
