#include "syscall/types/type.h"

// A command line matters to the reader, so argv strings get a higher limit than buffers.
#define MIN_ARGV_STRING 256
#define MIN_RECORDS_SIZE 512 // bytes; a directory entry with the longest name fits

const struct type *type_resolve(const struct type *type, const struct syscall_call *call)
{
	while (type && type->variants) {
		const struct variant *variant = type->variants;
		while ((call->args[variant->arg] & variant->mask) != variant->value)
			variant++;
		type = variant->type;
	}
	return type;
}

static void size_rule(struct syscall_rule *rule, const struct type *target, size_t string_size)
{
	size_t limit = string_size;
	rule->item_size = 1;
	if (rule->how == SYSCALL_STRINGS) {
		limit = MAX(string_size, MIN_ARGV_STRING);
	} else if (target && target->record.size) {
		limit = MAX(string_size, MIN_RECORDS_SIZE);
	} else if (target && target->elastic) {
		limit = target->size ?: string_size;
		if (target->in_bits)
			rule->how = SYSCALL_BITS;
	} else if (target) {
		rule->item_size = target->size;
		bool alone = rule->how == SYSCALL_FIXED || rule->how == SYSCALL_ONE_IOVEC;
		limit = target->size * (alone ? 1 : SYSCALL_MAX_ITEMS);
	}
	rule->limit = MIN(limit, SYSCALL_MAX_COPY);
}

void plan_add_rule(struct syscall_plan *plan, struct syscall_rule rule)
{
	if (plan->count == SYSCALL_MAX_RULES)
		abort(); // a type has too many variants; any test of a selection catches this
	plan->rules[plan->count++] = rule;
}

// `rule` comes with its argument and its condition.
static void add_rules(const struct type *type, struct syscall_rule rule, enum abi abi,
		      size_t string_size, struct syscall_plan *plan)
{
	if (!type)
		return;
	// A rule has one condition and no "else", so it may copy what another variant leaves
	// unused.
	for (const struct variant *variant = type->variants; variant; variant++) {
		struct syscall_rule narrower = rule;
		if (variant->mask && !rule.if_mask) {
			narrower.if_arg = variant->arg;
			narrower.if_mask = variant->mask;
			narrower.if_value = variant->value;
		}
		add_rules(variant->type, narrower, abi, string_size, plan);
		if (!variant->mask)
			return;
	}

	rule.how = type->how;
	rule.count_arg = type->count_arg;
	size_rule(&rule, type->target ? type_on(type->target, abi) : NULL, string_size);
	if (rule.arg == SYSCALL_ARGS) {
		rule.arg = 0;
		rule.how = SYSCALL_RESULT_FD;
		rule.on_exit = true;
		if (type->how == SYSCALL_FD)
			plan_add_rule(plan, rule);
		return;
	}
	if (type->how == SYSCALL_FD && !rule.if_mask) { // AT_FDCWD and -1 have no path
		rule.if_arg = rule.arg;
		rule.if_mask = 1u << 31;
	}
	if (type->when & ON_ENTRY)
		plan_add_rule(plan, rule);
	rule.on_exit = true;
	if (type->when & ON_EXIT)
		plan_add_rule(plan, rule);
}

void type_plan(const struct type *type, enum abi abi, unsigned arg, size_t string_size,
	       struct syscall_plan *plan)
{
	add_rules(type, (struct syscall_rule){ .arg = arg }, abi, string_size, plan);
}

void put_value(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	type = type_on(type, d->abi);
	type->put(d, type, type->size ? part_of(bytes, 0, type->size) : bytes);
}

void put_number(struct arg_decoder *d, const struct type *type, uint64_t number)
{
	put_value(d, type, (struct span){ (const uint8_t *)&number, sizeof(number) });
}

static bool is_zero(struct span bytes)
{
	for (size_t i = 0; i < bytes.size; i++) {
		if (bytes.data[i])
			return false;
	}
	return true;
}

void put_fields(struct arg_decoder *d, const struct type_field *fields, struct span bytes)
{
	for (const struct type_field *field = fields; field->name; field++) {
		struct span value = part_of(bytes, field->offset, field->type->size);
		if (value.size < (field->type->elastic ? 1 : field->type->size))
			continue;
		if (field->shown == IF_SET ? is_zero(value) :
					     field->shown == IN_JSON && !d->emit.json)
			continue;
		emit_key(&d->emit, field->name);
		put_value(d, field->type, value);
	}
}

struct span find_copy(const struct syscall_call *call, enum syscall_copy_kind kind,
		      uint64_t address)
{
	struct span best = { 0 };
	for (struct reader r = reader_at(call->copies, 0); r.left && !r.overrun;) {
		struct syscall_copy copy;
		reader_copy(&r, &copy, sizeof(copy));
		struct span bytes = reader_span(&r, copy.size);
		if (copy.address == address && copy.kind == kind && bytes.size > best.size)
			best = bytes;
	}
	return best;
}

struct span find_memory(const struct arg_decoder *d, uint64_t address)
{
	struct span bytes = { 0 };
	if (!d->on_exit)
		bytes = find_copy(d->call, SYSCALL_COPY_ON_ENTRY, address);
	return bytes.data ? bytes : find_copy(d->call, SYSCALL_COPY_ON_EXIT, address);
}
