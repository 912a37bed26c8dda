#include "syscall/selection.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/un.h>

#include "arch/arch.h"
#include "base/nearest.h"
#include "syscall/families.h"
#include "syscall/table.h"
#include "syscall/types/types.h"

#define REMEDY                                                                              \
	"-e takes names, globs such as 'open*', and classes: %file, %desc, %net, %memory, " \
	"%process, %signal, %ipc, %creds, %clock and %stat"

// ABI_OTHER stands for all unknown ABIs, and SYSCALL_NUMBER_LIMIT for all numbers from there on.
#define for_each_call(abi, number)                      \
	for (enum abi abi = 0; abi <= ABI_OTHER; abi++) \
		for (uint32_t number = 0; number <= SYSCALL_NUMBER_LIMIT; number++)

// Excluding a call wins over including it, in whichever order they come.
enum choice {
	INCLUDED = 1,
	EXCLUDED = 2
};

struct syscall_selection {
	uint8_t choices[ABI_OTHER + 1][SYSCALL_NUMBER_LIMIT + 1];
	bool has_included; // else every call that is not excluded is selected
	struct syscall_plan plans[TYPED_ABIS][SYSCALL_NUMBER_LIMIT];
};

static const struct class_name {
	const char *name;
	enum syscall_class class;
} class_names[] = {
	{ "%file", CLASS_PATH },     { "%desc", CLASS_DESC },	  { "%net", CLASS_NET },
	{ "%network", CLASS_NET },   { "%memory", CLASS_MEMORY }, { "%process", CLASS_PROCESS },
	{ "%signal", CLASS_SIGNAL }, { "%ipc", CLASS_IPC },	  { "%creds", CLASS_CREDS },
	{ "%clock", CLASS_CLOCK },   { "%stat", CLASS_STAT },	  { "%%stat", CLASS_STAT },
};

// The calls that one word of a list stands for.
struct pattern {
	const char *glob;
	unsigned classes;
};

static bool matches(const struct pattern *pattern, enum abi abi, uint32_t number)
{
	const char *name = syscall_row_name(abi, number);
	if (!name)
		return false;
	const char *bare = abi < TYPED_ABIS ? name : strchr(name, ':') + 1;
	if (pattern->glob && (!fnmatch(pattern->glob, name, 0) || !fnmatch(pattern->glob, bare, 0)))
		return true;
	const struct syscall_row *row = syscall_row(abi, number) ?: syscall_counterpart(bare);
	return row && (pattern->glob ? !fnmatch(pattern->glob, row->name, 0) :
				       (row->classes & pattern->classes) != 0);
}

// Returns the ABIs in which there was a match, as a mask.
static unsigned mark(struct syscall_selection *s, struct pattern pattern, enum choice choice)
{
	unsigned abis = 0;
	for_each_call(abi, number) {
		if (matches(&pattern, abi, number)) {
			s->choices[abi][number] |= choice;
			abis |= 1 << abi;
		}
	}
	return abis;
}

static enum abi native_abi(void)
{
	return abi_of(arch_native()->syscall_abi);
}

// As in strace, the % may be left out.
static unsigned class_of(const char *word)
{
	array_for_each(class, class_names) {
		if (string_equal(word, class->name) ||
		    (string_equal(word, class->name + 1) && !syscall_row_by_name(word)))
			return class->class;
	}
	return 0;
}

// `syscall_999`, as an unknown call is printed, or just `999`.
static bool parse_number(const char *word, uint32_t *ret)
{
	if (starts_with(word, "syscall_"))
		word += strlen("syscall_");
	if (!*word || word[strspn(word, "0123456789")])
		return false;
	unsigned long number = strtoul(word, NULL, 10);
	*ret = number;
	return number < SYSCALL_NUMBER_LIMIT;
}

static struct error *refuse(const char *word)
{
	if (strpbrk(word, "*?["))
		return error_create(EINVAL, REMEDY, "no system call matches '%s'", word);
	struct nearest nearest = { .word = word };
	for_each_call(abi, number) {
		if (*word != '%' && syscall_row_name(abi, number))
			nearest_offer(&nearest, syscall_row_name(abi, number));
	}
	array_for_each(class, class_names)
		nearest_offer(&nearest, class->name);
	const char *kind = *word == '%' ? "class of system calls" : "system call";
	if (nearest.match)
		return error_create(EINVAL, NULL, "unknown %s '%s'; did you mean '%s'?", kind, word,
				    nearest.match);
	return error_create(EINVAL, REMEDY, "unknown %s '%s'", kind, word);
}

static void mark_family(struct syscall_selection *s, const struct syscall_family *family,
			enum choice choice, struct buffer *notes)
{
	buffer_printf(notes, "%s %s%s", family->name,
		      syscall_row_by_name(family->name) ? "also " : "",
		      choice == INCLUDED ? "selects" : "leaves out");
	for (const char *const *call = family->calls; *call; call++) {
		mark(s, (struct pattern){ .glob = *call }, choice);
		buffer_printf(notes, "%s %s",
			      call == family->calls ? "" :
			      call[1]		    ? "," :
						      " and",
			      *call);
	}
	buffer_putc(notes, '\n');
}

static struct error *add_word(struct syscall_selection *s, const char *word, enum choice choice,
			      struct buffer *notes)
{
	bool optional = *word == '?'; // strace's mark for a name that need not exist
	word += optional;
	s->has_included |= choice == INCLUDED;

	uint32_t given;
	if (string_equal(word, "all") || string_equal(word, "*")) {
		for_each_call(abi, number)
			s->choices[abi][number] |= choice;
	} else if (parse_number(word, &given)) {
		s->choices[native_abi()][given] |= choice;
	} else if (class_of(word)) {
		mark(s, (struct pattern){ .classes = class_of(word) }, choice);
	} else if (!string_equal(word, "none")) {
		unsigned abis = mark(s, (struct pattern){ .glob = word }, choice);
		const struct syscall_family *family = syscall_family(word);
		if (family)
			mark_family(s, family, choice, notes);
		else if (!abis && !optional)
			return refuse(word);
		else if (!(abis & 1 << native_abi()) && !optional && !strchr(word, ':'))
			buffer_printf(notes, "%s is not a system call on %s\n", word,
				      arch_native()->name);
	}
	return NULL;
}

static struct error *add_list(struct syscall_selection *s, const char *list, struct buffer *notes)
{
	AUTO_FREE char *copy = xstrdup(list);
	char *rest = starts_with(copy, "trace=") ? copy + strlen("trace=") : copy;
	enum choice choice = INCLUDED;
	size_t count = 0;
	for (char *word; (word = strsep(&rest, ", "));) {
		if (*word == '!') { // it holds to the end of the list
			choice = EXCLUDED;
			word++;
		}
		if (*word) {
			TRY(add_word(s, word, choice, notes));
			count++;
		}
	}
	return count ? NULL : error_create(EINVAL, REMEDY, "'%s' names no system call", list);
}

static bool is_selected(const struct syscall_selection *s, enum abi abi, uint32_t number)
{
	return s->choices[abi][MIN(number, SYSCALL_NUMBER_LIMIT)] ==
	       (s->has_included ? INCLUDED : 0);
}

static void make_plan(const struct syscall_row *row, enum abi abi, size_t string_size,
		      struct syscall_plan *plan)
{
	plan->selected = true;
	for (unsigned arg = 0; arg < SYSCALL_ARGS; arg++)
		type_plan(row->args[arg].type, abi, arg, string_size, plan);
	type_plan(row->result, abi, SYSCALL_ARGS, string_size, plan);
}

struct error *syscall_selection_create(const char *const *lists, size_t count, size_t string_size,
				       struct buffer *notes, struct syscall_selection **ret)
{
	AUTO(syscall_selection_cleanup) struct syscall_selection *s = xcalloc(1, sizeof(*s));
	for (size_t i = 0; i < count; i++)
		TRY(add_list(s, lists[i], notes));
	for_each_call(abi, number) {
		const struct syscall_row *row = syscall_row(abi, number);
		if (row && is_selected(s, abi, number))
			make_plan(row, abi, string_size, &s->plans[abi][number]);
	}
	*ret = TAKE(s);
	return NULL;
}

static void plan_cwd(const struct syscall_row *row, unsigned arg, struct syscall_plan *plan)
{
	struct syscall_rule rule = { .how = SYSCALL_CWD, .arg = arg };
	bool names_socket = string_equal(row->name, "bind") || string_equal(row->name, "connect");
	if (names_socket && arg == 1)
		rule.count_arg = offsetof(struct sockaddr_un, sun_path);
	else if (row->args[arg].type != &type_path)
		return;
	if (arg && row->args[arg - 1].type == &type_dirfd) {
		rule.if_arg = arg - 1;
		rule.if_mask = UINT32_MAX;
		rule.if_value = (uint32_t)AT_FDCWD;
	}
	plan_add_rule(plan, rule);
}

void syscall_selection_copy_cwd(struct syscall_selection *selection)
{
	for_each_call(abi, number) {
		const struct syscall_row *row = syscall_row(abi, number);
		for (unsigned arg = 0; row && arg < SYSCALL_ARGS; arg++) {
			if (selection->plans[abi][number].selected)
				plan_cwd(row, arg, &selection->plans[abi][number]);
		}
	}
}

void syscall_selection_destroy(struct syscall_selection *selection)
{
	free(selection);
}

const struct syscall_plan *syscall_selection_plan(const struct syscall_selection *selection,
						  uint32_t abi, uint32_t number)
{
	static const struct syscall_plan without_rules[] = { { .selected = false },
							     { .selected = true } };
	enum abi known = abi_of(abi);
	if (syscall_row(known, number))
		return &selection->plans[known][number];
	return &without_rules[is_selected(selection, known, number)];
}

bool syscall_selection_is_total(const struct syscall_selection *selection)
{
	for_each_call(abi, number) {
		if (!is_selected(selection, abi, number))
			return false;
	}
	return true;
}
