// What holds for every call, whatever its arguments and whatever is in the target's memory.

#include "base/escape.h"
#include "calls.h"
#include "syscall/table.h"

#define BASE 0x10000
#define ROUNDS 80

static uint8_t memory[KIB(8)]; // the target's, from BASE on
static uint64_t seed = 3;

// Often a pointer, a command or a count, so that decoders get past their first test.
static uint64_t random_word(void)
{
	switch (random_below(&seed, 8)) {
	case 0:
		return random_next(&seed);
	case 1:
		return -random_below(&seed, 128);
	case 2:
		return 0x5400 + random_below(&seed, 0x30); // the terminal's ioctls
	case 3:
	case 4:
		return random_below(&seed, 1 << random_below(&seed, 7));
	default:
		return BASE + 8 * random_below(&seed, sizeof(memory) / 8);
	}
}

static size_t read_memory(void *context UNUSED, uint64_t address, void *out, size_t size)
{
	struct span bytes = part_of((struct span){ memory, sizeof(memory) }, address - BASE, size);
	memcpy(out, bytes.data, bytes.size);
	return bytes.size;
}

static size_t fd_path(void *context, int fd, char *out, size_t size UNUSED)
{
	return read_memory(context, BASE + fd, out, fd % 40);
}

static bool eat(const char **json, const char *text)
{
	bool found = starts_with(*json, text);
	*json += found ? strlen(text) : 0;
	return found;
}

static bool eat_string(const char **json)
{
	if (!eat(json, "\""))
		return false;
	while (!eat(json, "\"")) {
		if (eat(json, "\\u")) {
			if (strspn(*json, "0123456789abcdef") < 4)
				return false;
		} else if (!**json || (eat(json, "\\") && !strchr("\"\\nrt", **json))) {
			return false;
		}
		++*json;
	}
	return true;
}

static bool eat_value(const char **json)
{
	bool is_object = eat(json, "{");
	if (is_object || eat(json, "[")) {
		const char *end = is_object ? "}" : "]";
		if (eat(json, end))
			return true;
		do {
			if ((is_object && !(eat_string(json) && eat(json, ":"))) ||
			    !eat_value(json))
				return false;
		} while (eat(json, ","));
		return eat(json, end);
	}
	if (**json == '"')
		return eat_string(json);
	if (eat(json, "null") || eat(json, "true") || eat(json, "0"))
		return true;
	eat(json, "-");
	size_t digits = strspn(*json, "0123456789");
	*json += digits;
	return digits > 0;
}

// Text that has neither controls nor broken UTF-8 is its own escape.
static void assert_harmless(struct buffer *text)
{
	AUTO_BUFFER struct buffer escaped = { 0 };
	assert_int_equal(strlen(buffer_text(text)), text->size);
	escape_text(&escaped, buffer_text(text));
	assert_string_equal(buffer_text(&escaped), buffer_text(text));
}

static void assert_well_formed(const struct syscall_call *call)
{
	AUTO_BUFFER struct buffer json = { 0 }, text = { 0 }, again = { 0 };
	syscall_put_args_json(&json, call);
	assert_harmless(&json);
	const char *rest = buffer_text(&json);
	if (!eat_value(&rest) || *rest)
		fail_msg("not JSON: %s", json.data);

	struct syscall_call lean = *call;
	syscall_drop_unused_args(&lean);
	syscall_put_args_json(&again, &lean);
	assert_string_equal(buffer_text(&again), json.data);

	syscall_put_name(&text, call->abi, call->number);
	syscall_put_args(&text, call);
	syscall_put_result(&text, call);
	syscall_put_signal(&text, call->args[0]);
	syscall_put_siginfo(&text, call->copies);
	assert_harmless(&text);
	assert_false(syscall_has_path(call, ""));
}

// As a damaged capture would have it. The copy is exact in size, so that ASan sees any overrun.
static void assert_well_formed_if_damaged(struct syscall_call call)
{
	if (!call.copies.size)
		return;
	size_t size = 1 + random_below(&seed, call.copies.size);
	AUTO_FREE uint8_t *bytes = xmemdup(call.copies.data, size);
	for (int i = 0; i < 3; i++)
		bytes[random_below(&seed, size)] = random_word();
	call.copies = (struct span){ bytes, size };
	call.result = random_word();
	assert_well_formed(&call);
}

static void try_call(const struct syscall_selection *selection, uint32_t abi, uint32_t number)
{
	static const struct syscall_source source = { read_memory, fd_path };
	AUTO_BUFFER struct buffer copies = { 0 };
	struct syscall_call call = { .abi = abi, .number = number };
	array_for_each(arg, call.args)
		*arg = random_word();
	add_copies(selection, &call, &source, &copies);
	assert_well_formed(&call);
	call.returned = true;
	call.result = random_word();
	add_copies(selection, &call, &source, &copies);
	assert_well_formed(&call);
	assert_well_formed_if_damaged(call);
}

TEST(any_call_gives_valid_json_and_harmless_text)
{
	static const uint32_t abis[] = { X86_64, AARCH64, X86_64, AARCH64, I386 };
	static const size_t string_sizes[] = { 0, 32, 32, 100000 };
	for (size_t round = 0; round < ROUNDS; round++) {
		AUTO(syscall_selection_cleanup)
		struct syscall_selection *selection =
			select_all(string_sizes[round % ARRAY_LEN(string_sizes)]);
		for (size_t at = 0; at < sizeof(memory); at += sizeof(uint64_t))
			memcpy(memory + at, &(uint64_t){ random_word() }, sizeof(uint64_t));
		for (uint32_t number = 0; number < 480; number++)
			try_call(selection, abis[round % ARRAY_LEN(abis)], number);
	}
}

// The BPF program relies on these bounds.
TEST(every_plan_keeps_to_the_limits)
{
	AUTO(syscall_selection_cleanup) struct syscall_selection *selection = select_all(SIZE_MAX);
	for (uint32_t i = 0; i < 2 * SYSCALL_NUMBER_LIMIT; i++) {
		const struct syscall_plan *plan =
			syscall_selection_plan(selection, i % 2 ? X86_64 : AARCH64, i / 2);
		assert_true(plan->selected);
		for (const struct syscall_rule *rule = plan->rules;
		     rule < plan->rules + plan->count; rule++) {
			assert_in_range(rule->limit, 1, SYSCALL_MAX_COPY);
			assert_in_range(MAX(rule->arg, rule->count_arg), 0, SYSCALL_ARGS - 1);
			assert_in_range(rule->if_arg, 0, SYSCALL_ARGS - 1);
			assert_int_equal(rule->if_value & ~rule->if_mask, 0);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_call_gives_valid_json_and_harmless_text),
		cmocka_unit_test(every_plan_keeps_to_the_limits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
