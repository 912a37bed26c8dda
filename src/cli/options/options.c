#include "cli/options/options.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/moment.h"
#include "base/nearest.h"
#include "base/vector.h"
#include "cli/cli.h"

static error_t parse_help(int key, char *arg UNUSED, struct argp_state *state)
{
	if (key == 'h')
		options_show_help(state, ARGP_HELP_STD_HELP);
	return ARGP_ERR_UNKNOWN;
}

static const struct argp help_argp = {
	.options = (const struct argp_option[]){ { "help", 'h', NULL, 0, "Show this help", -1 },
						 { 0 } },
	.parser = parse_help,
};

static char program[32] = "sonde"; // with the command's name, once that is known
static const struct options_dialect native = { program, EXIT_USAGE, &help_argp };
static const struct options_dialect *current = &native;

void options_show_help(const struct argp_state *state, unsigned flags)
{
	// Drops two lines which say that short options take values too.
	setenv("ARGP_HELP_FMT", "no-dup-args-note", false);
	argp_help(state->root_argp, stdout, flags, (char *)current->program);
	exit(EXIT_SUCCESS);
}

void options_fail(const char *format, ...)
{
	char *text = FORMATTED(format);
	cli_say("%s; see `%s --help`", text, current->program);
	free(text);
	exit(current->usage_status);
}

// Frees the error first, or LeakSanitizer would report it at the exit.
void options_fail_on(struct error *err)
{
	if (!err)
		return;
	char text[1024];
	snprintf(text, sizeof(text), "%s%s%s", err->cause, err->remedy ? "; " : "",
		 err->remedy ?: "");
	error_destroy(err);
	options_fail("%s", text);
}

struct argp_option_list {
	VECTOR(const struct argp_option *) options;
};

static void list_options(const struct argp *argp, struct argp_option_list *list)
{
	for (const struct argp_option *o = argp->options; o && (o->key || o->name || o->doc); o++)
		vector_push(&list->options, o);
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		list_options(child->argp, list);
}

// Finds an option by the start of its name, or else by its letter. For an alias, it returns the
// option that the alias stands for.
static const struct argp_option *find_option(const struct argp *argp, const char *name, char letter)
{
	const struct argp_option *real = NULL, *found = NULL;
	for (const struct argp_option *o = argp->options; o && (o->key || o->name || o->doc); o++) {
		real = o->flags & OPTION_ALIAS ? real : o;
		if (name ? o->name && starts_with(o->name, name) : o->key == letter)
			return real;
	}
	for (const struct argp_child *child = argp->children; !found && child && child->argp;
	     child++)
		found = find_option(child->argp, name, letter);
	return found;
}

static bool needs_value(const struct argp_option *option)
{
	return option && option->arg && !(option->flags & OPTION_ARG_OPTIONAL);
}

bool options_awaits_value(const struct argp *argp, const char *word)
{
	if (starts_with(word, "--"))
		return word[2] && needs_value(find_option(argp, word + 2, 0));
	for (const char *letter = word + 1; word[0] == '-' && *letter; letter++) {
		if (needs_value(find_option(argp, NULL, *letter)))
			return !letter[1];
	}
	return false;
}

static void suggest_long_option(const struct argp_option_list *list, const char *word,
				const char *name)
{
	struct nearest nearest = { .word = name };
	vector_for_each(option, &list->options) {
		if ((*option)->name)
			nearest_offer(&nearest, (*option)->name);
	}
	if (nearest.match && name[1])
		options_fail("unknown option %s (did you mean --%s?)", word, nearest.match);
	options_fail("unknown option %s", word);
}

// Returns only if nothing is wrong with `word`, taken as a run of one-letter options.
static void refuse_letters(const struct argp_option_list *list, const char *word, bool is_last)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const struct argp_option *match = NULL;
		vector_for_each(option, &list->options) {
			if ((*option)->key == *letter)
				match = *option;
		}
		if (!match)
			suggest_long_option(list, word, word + 1);
		else if (match->arg && is_last && !letter[1])
			options_fail("-%c needs a value: %s", *letter, match->arg);
		else if (match->arg)
			return;
	}
}

// Returns only if nothing is wrong with `word`, taken as a long option or its abbreviation.
static void refuse_name(const struct argp_option_list *list, const char *word, bool is_last)
{
	AUTO_FREE char *name = xstrndup(word + 2, strcspn(word + 2, "="));
	const struct argp_option *match = NULL, *rival = NULL;
	vector_for_each(option, &list->options) {
		if (!(*option)->name || !starts_with((*option)->name, name))
			continue;
		rival = match;
		match = *option;
		if (string_equal(match->name, name)) {
			rival = NULL;
			break;
		}
	}
	if (!match)
		suggest_long_option(list, word, name);
	else if (rival)
		options_fail("%s could be --%s or --%s", word, rival->name, match->name);
	else if (!match->arg && strchr(word, '='))
		options_fail("--%s takes no value", match->name);
	else if (match->arg && is_last && !strchr(word, '='))
		options_fail("--%s needs a value: %s", match->name, match->arg);
}

// Works out why getopt failed, which argp does not say. argp has by then passed the word at fault,
// unless that word is a run of one-letter options which it has not finished.
__attribute__((noreturn)) static void refuse(const struct argp_state *state)
{
	struct argp_option_list list = { 0 };
	list_options(state->root_argp, &list);
	for (int i = MAX(state->next - 1, 1); i <= state->next && i < state->argc; i++) {
		const char *word = state->argv[i];
		if (starts_with(word, "--") && word[2])
			refuse_name(&list, word, i == state->argc - 1);
		else if (word[0] == '-' && word[1] != '-')
			refuse_letters(&list, word, i == state->argc - 1);
	}
	options_fail("unexpected argument %s", state->argv[MIN(state->next, state->argc - 1)]);
}

static error_t parse_common(int key, char *arg, struct argp_state *state)
{
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->input;
		return 0;
	case ARGP_KEY_ARG:
		// Web pages turn "--" into a dash, which getopt then takes for an operand.
		if (starts_with(arg, "\u2013") || starts_with(arg, "\u2014"))
			options_fail("%s starts with a typographic dash: retype it with --", arg);
		return ARGP_ERR_UNKNOWN;
	case ARGP_KEY_ERROR:
		refuse(state);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

void options_set_dialect(const struct options_dialect *dialect)
{
	current = dialect;
}

void options_parse(const struct argp *argp, int argc, char **argv, void *input)
{
	const struct argp_child children[] = { { argp }, { current->common }, { 0 } };
	const struct argp root = { .parser = parse_common, .children = children };
	snprintf(program, sizeof(program), "sonde %s", argv[0]);
	argp_parse(&root, argc, argv, ARGP_IN_ORDER | ARGP_NO_ERRS | ARGP_NO_HELP, NULL, input);
}

uint64_t options_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
	char *end;
	errno = 0;
	uint64_t value = strtoull(text, &end, 10);
	if (!isdigit((uint8_t)*text) || *end || errno || value < least || value > most)
		options_fail("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			     option, least, most, text);
	return value;
}

uint64_t options_time_ns(const char *option, const char *text)
{
	uint64_t time_ns;
	if (duration_parse(text, NS_PER_S, &time_ns))
		return time_ns;
	options_fail("%s takes a time such as 2.5, 300ms or 1m, not '%s'", option, text);
}

uint64_t options_positive_time_ns(const char *option, const char *text)
{
	uint64_t time_ns = options_time_ns(option, text);
	if (!time_ns)
		options_fail("%s must be more than 0", option);
	return time_ns;
}

double options_percent(const char *option, const char *text)
{
	char *end;
	double value = strtod(text, &end);
	if (end != text && !end[*end == '%'] && value >= 0 && value <= 100)
		return value;
	options_fail("%s takes a percentage from 0 to 100, not '%s'", option, text);
}

uint64_t options_size(const char *option, const char *text, uint64_t least)
{
	static const char units[] = "KMGT";
	char *end;
	double size = strtod(text, &end);
	const char *unit = *end ? strchr(units, *end & ~0x20) : NULL;
	if (unit && *unit) {
		size *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
		end += 1 + (end[1] == 'i');
	}
	end += *end == 'B' || *end == 'b';
	if (end == text || *end || !(size >= 0 && size < 1e18))
		options_fail("%s takes a size such as 500K, 100M or 2G, not %s", option, text);
	if (size < (double)least)
		options_fail("%s must be at least %" PRIu64 "K", option, least >> 10);
	return (uint64_t)size;
}

bool options_is_json(const char *text)
{
	static const char *const formats[] = { "text", "json" };
	return OPTIONS_CHOOSE("--format", text, formats);
}

size_t options_choose(const char *option, const char *text, const void *items, size_t count,
		      size_t item_size)
{
	struct buffer choices = { 0 };
	for (size_t i = 0; i < count; i++) {
		const char *name = *(const char *const *)((const char *)items + i * item_size);
		if (string_equal(name, text)) {
			buffer_free(&choices);
			return i;
		}
		if (i)
			buffer_puts(&choices, i + 1 < count ? ", " : " or ");
		buffer_puts(&choices, name);
	}
	options_fail("%s takes %s, not '%s'", option, buffer_text(&choices), text);
}
