#include "compat/report/selection_options.h"

#include <limits.h>

#include "base/file.h"
#include "compat/tool.h"

#define OPTION_SESSION_DIR 0x2000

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

static void finish(struct selection_options *options)
{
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

static error_t parse_places(int key, char *arg, struct argp_state *state)
{
	struct selection_options *options = state->input;
	switch (key) {
	case OPTION_SESSION_DIR:
		if (!*arg)
			options_fail("--session-dir needs a directory");
		free(options->session_dir);
		options->session_dir = path_expand_home(arg);
		return 0;
	case 'p':
		term_add_list(&options->binary_dirs, arg);
		return 0;
	case 'R':
		vector_push(&options->binary_dirs, (struct term_value){ xstrdup(arg) });
		return 0;
	case 'V':
		tool_ignore("--verbose");
		return 0;
	case ARGP_KEY_ARG:
		vector_push(&options->words, arg);
		return 0;
	case ARGP_KEY_END:
		finish(options);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp selection_argp = {
	.options =
		(const struct argp_option[]){
			{ NULL, 0, NULL, 0, "Where things are:", 8 },
			{ "session-dir", OPTION_SESSION_DIR, "DIR", 0, "Read the sessions in DIR" },
			{ "image-path", 'p', "DIRS", 0, "Look for binaries in these too" },
			{ "root", 'R', "DIR", 0, "Look for binaries under DIR first" },
			{ "verbose", 'V', "LIST", OPTION_HIDDEN },
			{ 0 },
		},
	.parser = parse_places,
};

static unsigned merge_axes(const struct term *names)
{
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
	unsigned axes = 0;
	vector_for_each(name, names)
		axes |= choices[OPTIONS_CHOOSE("--merge", name->text, choices)].axes;
	return axes;
}

static error_t parse_symbols(int key, char *arg, struct argp_state *state)
{
	static const char *const demanglings[] = { "normal", "none", "smart" };
	struct selection_options *options = state->input;
	switch (key) {
	case 'i':
		term_add_list(&options->included, arg);
		return 0;
	case 'e':
		term_add_list(&options->excluded, arg);
		return 0;
	case 't':
		options->threshold = options_percent("--threshold", arg);
		return 0;
	case 'x':
		options->excludes_dependent = true;
		return 0;
	case 'm':
		term_add_list(&options->merge_names, arg);
		options->merge = merge_axes(&options->merge_names);
		return 0;
	case 'D':
		options->demangling = OPTIONS_CHOOSE("--demangle", arg, demanglings);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp selection_symbols_argp = {
	.options =
		(const struct argp_option[]){
			{ NULL, 0, NULL, 0, "What to count:", 7 },
			{ "include-symbols", 'i', "LIST", 0, "Only these symbols" },
			{ "exclude-symbols", 'e', "LIST", 0, "All but these symbols" },
			{ "threshold", 't', "PERCENT", 0, "Hide what has a smaller share" },
			{ "exclude-dependent", 'x', NULL, 0,
			  "Leave out a program's libraries and kernel" },
			{ "merge", 'm', "LIST", 0,
			  "Sum over cpu, tid, tgid, lib, unitmask or all" },
			{ "demangle", 'D', "HOW", 0, "none, normal (the default) or smart" },
			{ 0 },
		},
	.parser = parse_symbols,
};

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
