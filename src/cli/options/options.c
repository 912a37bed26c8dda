#include "cli/options/options.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/moment.h"
#include "base/nearest.h"
#include "base/vector.h"
#include "cli/cli.h"

const char *const options_frames[] = { "folded", "all" };

static void show_help(struct option_call *call)
{
	options_show_help(call->state, ARGP_HELP_STD_HELP);
}

static const struct option_row help_rows[] = {
	{ "help", 'h', NULL, "Show this help", show_help, .group = -1 },
};
static const struct option_set help_option_set = { OPT_ROWS(help_rows) };

static char program[32] = "sonde"; // with the command's name, once that is known
static const struct options_dialect native = { program, EXIT_USAGE, &help_option_set };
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

struct option_list {
	VECTOR(const struct option_row *) options;
};

static void list_options(const struct option_set *set, struct option_list *list)
{
	for (size_t i = 0; i < set->row_count; i++)
		vector_push(&list->options, &set->rows[i]);
	for (const struct option_child *child = set->children; child->set; child++)
		list_options(child->set, list);
}

// Finds an option by the start of its name, or else by its letter. For an alias, it returns the
// option that the alias stands for.
static const struct option_row *find_option(const struct option_set *set, const char *name,
					    char letter)
{
	const struct option_row *real = NULL, *found = NULL;
	for (size_t i = 0; i < set->row_count; i++) {
		const struct option_row *row = &set->rows[i];
		real = row->flags & OPTION_ALIAS ? real : row;
		if (name ? row->name && starts_with(row->name, name) : row->letter == letter)
			return real;
	}
	for (const struct option_child *child = set->children; !found && child->set; child++)
		found = find_option(child->set, name, letter);
	return found;
}

static bool needs_value(const struct option_row *option)
{
	return option && option->arg && !(option->flags & OPTION_ARG_OPTIONAL);
}

bool options_awaits_value(const struct option_set *set, const char *word)
{
	if (starts_with(word, "--"))
		return word[2] && needs_value(find_option(set, word + 2, 0));
	for (const char *letter = word + 1; word[0] == '-' && *letter; letter++) {
		if (needs_value(find_option(set, NULL, *letter)))
			return !letter[1];
	}
	return false;
}

static void suggest_long_option(const struct option_list *list, const char *word, const char *name)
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
static void refuse_letters(const struct option_list *list, const char *word, bool is_last)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option_row *match = NULL;
		vector_for_each(option, &list->options) {
			if ((*option)->letter == *letter)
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
static void refuse_name(const struct option_list *list, const char *word, bool is_last)
{
	AUTO_FREE char *name = xstrndup(word + 2, strcspn(word + 2, "="));
	const struct option_row *match = NULL, *rival = NULL;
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
__attribute__((noreturn)) static void refuse(const struct option_set *set,
					     const struct argp_state *state)
{
	struct option_list list = { 0 };
	list_options(set, &list);
	for (int i = MAX(state->next - 1, 1); i <= state->next && i < state->argc; i++) {
		const char *word = state->argv[i];
		if (starts_with(word, "--") && word[2])
			refuse_name(&list, word, i == state->argc - 1);
		else if (word[0] == '-' && word[1] != '-')
			refuse_letters(&list, word, i == state->argc - 1);
	}
	options_fail("unexpected argument %s", state->argv[MIN(state->next, state->argc - 1)]);
}

static void add_list(struct words *words, const char *option, char *list)
{
	for (const char *word; (word = strsep(&list, ","));) {
		if (!*word)
			options_fail("%s takes numbers or names, with a comma between them",
				     option);
		vector_push(words, word);
	}
}

static void store_integer(void *member, size_t size, uint64_t value)
{
	if (size == sizeof(uint64_t))
		*(uint64_t *)member = value;
	else if (size == sizeof(uint32_t))
		*(uint32_t *)member = value;
	else
		*(bool *)member = value;
}

static size_t choose(const struct option_call *call)
{
	const struct option_row *row = call->row;
	return options_choose(call->option, call->text, row->choices, row->choice_count,
			      row->choice_size);
}

static void store(const struct option_call *call)
{
	static const char *const formats[] = { "text", "json" };
	const struct option_row *row = call->row;
	const char *option = call->option, *text = call->text;
	void *member = (char *)call->input + row->offset;
	switch (row->kind) {
	case OPTION_NOT_STORED:
		break;
	case OPTION_FLAG:
		*(bool *)member = true;
		break;
	case OPTION_TEXT:
		*(const char **)member = text;
		break;
	case OPTION_OUTPUT:
		*(const char **)member = string_equal(text, "-") ? NULL : text;
		break;
	case OPTION_PATH:
		free(*(char **)member);
		*(char **)member = path_expand_home(text);
		break;
	case OPTION_APPEND:
		vector_push((struct words *)member, text);
		break;
	case OPTION_LIST:
		add_list(member, option, call->text);
		break;
	case OPTION_NUMBER:
		store_integer(member, row->size,
			      options_number(option, text, row->least, row->most));
		break;
	case OPTION_CHOICE:
		store_integer(member, row->size, choose(call));
		break;
	case OPTION_ITEM:
		*(const void **)member =
			(const char *)row->choices + choose(call) * row->choice_size;
		break;
	case OPTION_JSON:
		*(bool *)member = OPTIONS_CHOOSE(option, text, formats);
		break;
	case OPTION_UINT64:
		*(uint64_t *)member = row->parse_uint64(option, text);
		break;
	case OPTION_DOUBLE:
		*(double *)member = row->parse_double(option, text);
		break;
	case OPTION_COMMAND:
		*(char ***)member = &call->state->argv[call->state->next - 1];
		call->state->next = call->state->argc;
		break;
	}
}

// A set in the form that argp takes. It is the input of its own argp parser.
struct option_parser {
	struct argp argp; // first, so that a parent's child entry leads back here
	const struct option_set *set;
	void *input;
	struct argp_child children[ARRAY_LEN(((struct option_set *)0)->children)];
	struct argp_option options[];
};

static const struct option_row *row_of_key(const struct option_parser *parser, int key)
{
	const struct option_set *set = parser->set;
	if (key == ARGP_KEY_ARG)
		return set->operands.kind || set->operands.handle ? &set->operands : NULL;
	for (size_t i = 0; i < set->row_count; i++) {
		if (parser->options[i].key == key)
			return &set->rows[i];
	}
	return NULL;
}

static error_t parse_key(int key, char *arg, struct argp_state *state)
{
	const struct option_parser *parser = state->input;
	const struct option_set *set = parser->set;
	for (size_t i = 0; key == ARGP_KEY_INIT && parser->children[i].argp; i++)
		state->child_inputs[i] = (void *)parser->children[i].argp;
	if (key == ARGP_KEY_INIT && set->start)
		set->start(parser->input);
	if (key == ARGP_KEY_END && set->finish)
		set->finish(parser->input);
	if (key == ARGP_KEY_ERROR) // the root gets it first
		refuse(set, state);

	const struct option_row *row = row_of_key(parser, key);
	if (!row)
		return ARGP_ERR_UNKNOWN;
	char option[64];
	snprintf(option, sizeof(option), "--%s", row->name ?: "");
	struct option_call call = { parser->input, row, row->label ?: option, arg, state };
	store(&call);
	if (row->handle)
		row->handle(&call);
	return call.declines ? ARGP_ERR_UNKNOWN : 0;
}

static struct option_parser *parser_create(const struct option_set *set, void *input)
{
	struct option_parser *parser =
		xcalloc(1, sizeof(*parser) + (set->row_count + 1) * sizeof(*parser->options));
	// glibc's help leaks memory for a list of options that is empty rather than NULL.
	*parser = (struct option_parser){
		{ set->row_count ? parser->options : NULL, parse_key, set->args_doc, set->doc,
		  parser->children, set->help_filter },
		set,
		input,
	};
	for (size_t i = 0; i < set->row_count; i++) {
		const struct option_row *row = &set->rows[i];
		// Without a letter, any key beyond the characters will do. Headings and aliases
		// have none.
		bool needs_key = !row->letter && row->name && !(row->flags & OPTION_ALIAS);
		int key = needs_key ? 0x100 + (int)i : row->letter;
		parser->options[i] = (struct argp_option){ row->name,  key,	 row->arg,
							   row->flags, row->doc, row->group };
	}
	for (size_t i = 0; set->children[i].set; i++) {
		const struct option_child *child = &set->children[i];
		void *part = input ? (char *)input + child->offset : NULL;
		parser->children[i] = (struct argp_child){ &parser_create(child->set, part)->argp,
							   0, child->heading, child->group };
	}
	return parser;
}

static void parser_destroy(struct option_parser *parser)
{
	for (const struct argp_child *child = parser->children; child->argp; child++)
		parser_destroy((struct option_parser *)child->argp);
	free(parser);
}

void options_print_help(const struct option_set *set)
{
	struct option_parser *parser = parser_create(set, NULL);
	argp_help(&parser->argp, stderr, ARGP_HELP_STD_HELP, (char *)current->program);
	parser_destroy(parser);
}

// Web pages turn "--" into a dash, which getopt then takes for an operand.
static void refuse_typographic_dash(struct option_call *call)
{
	if (starts_with(call->text, "\u2013") || starts_with(call->text, "\u2014"))
		options_fail("%s starts with a typographic dash: retype it with --", call->text);
	call->declines = true;
}

void options_set_dialect(const struct options_dialect *dialect)
{
	current = dialect;
}

void options_parse(const struct option_set *set, int argc, char **argv, void *input)
{
	const struct option_set root = { .operands.handle = refuse_typographic_dash,
					 .children = { { set }, { current->common } } };
	struct option_parser *parser = parser_create(&root, input);
	snprintf(program, sizeof(program), "sonde %s", argv[0]);
	argp_parse(&parser->argp, argc, argv, ARGP_IN_ORDER | ARGP_NO_ERRS | ARGP_NO_HELP, NULL,
		   parser);
	parser_destroy(parser);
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
