#include "unwind/table.h"

#include <dwarf.h>

#include "base/lock.h"
#include "unwind/entry.h"
#include "unwind/go_frames.h"
#include "unwind/rule.h"

// Generated code is read two pages at a time, around the address in question.
#define PAGE 4096
#define WINDOW (2 * PAGE)

static _Atomic uint64_t last_version;

static struct unwind_table *create(struct unwind_table model)
{
	struct unwind_table *table = xmemdup(&model, sizeof(model));
	table->version = ++last_version;
	pthread_mutex_init(&table->lock, NULL);
	return table;
}

struct unwind_table *unwind_table_create(struct image *image)
{
	return create((struct unwind_table){ .arch = image_arch(image), .image = image });
}

struct unwind_table *unwind_table_create_live(const struct arch *arch, image_memory_reader *read,
					      void *context)
{
	return create((struct unwind_table){ .arch = arch, .read = read, .context = context });
}

struct unwind_cache *unwind_cache_create(void)
{
	return xcalloc(1, sizeof(struct unwind_cache));
}

void unwind_cache_destroy(struct unwind_cache *cache)
{
	free(cache);
}

void unwind_table_clear(struct unwind_table *table)
{
	SCOPED_LOCK(&table->lock);
	table->version = ++last_version;
	rule_map_free(&table->rules);
	guess_map_free(&table->guesses);
	id_map_free(&table->layouts_by_hash);
	vector_free(&table->layouts);
	vector_for_each(row, &table->rows)
		free(*row);
	vector_free(&table->rows);
	free(TAKE(table->window));
	table->last_read = (struct code){ 0 };
}

const struct image *unwind_table_image(const struct unwind_table *table)
{
	return table->image;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (table)
		unwind_table_clear(table);
	free(table);
}

// A process's last samples are unwound after it has ended, from the code that was read last.
static struct code code_around(struct unwind_table *table, uint64_t address)
{
	if (table->image)
		return image_code(table->image, address);
	table->window = table->window ?: xmalloc(WINDOW);
	uint64_t start = (address - PAGE / 2) & -PAGE;
	size_t size = table->read(table->context, start, table->window, WINDOW);
	if (!size && address - start >= PAGE) // the mapping begins at the second page
		size = table->read(table->context, start += PAGE, table->window, WINDOW);
	if (size)
		table->last_read = (struct code){ { table->window, size }, start };
	else if (address - table->last_read.address >= table->last_read.bytes.size)
		return (struct code){ .address = start };
	return table->last_read;
}

static bool layout_equal(const struct frame_layout *a, const struct frame_layout *b)
{
	return a->cfa_register == b->cfa_register && a->cfa_offset == b->cfa_offset &&
	       a->saved == b->saved && a->lost == b->lost &&
	       memcmp(a->saved_at, b->saved_at, sizeof(a->saved_at)) == 0;
}

static uint32_t intern_layout(struct unwind_table *table, const struct frame_layout *layout)
{
	uint64_t hash = key_pair(layout->saved ^ layout->cfa_register, layout->cfa_offset);
	array_for_each(offset, layout->saved_at)
		hash = hash * 31 + *offset;
	uint32_t *id = id_map_put(&table->layouts_by_hash, hash);
	if (!*id || !layout_equal(&table->layouts.items[*id - 1], layout)) {
		vector_push(&table->layouts, *layout);
		*id = table->layouts.count;
	}
	return *id - 1;
}

static struct rule rule_from_layout(struct unwind_table *table, const struct frame_layout *layout)
{
	const struct arch *arch = table->arch;
	bool from_sp = layout->cfa_register == arch->sp;
	int32_t ra_at = layout->saved >> arch->ra & 1 ? layout->saved_at[arch->ra] : 0;
	int32_t fp_at = layout->saved >> arch->fp & 1 ? layout->saved_at[arch->fp] : 0;
	if (from_sp && (int64_t)layout->cfa_offset + fp_at < 0)
		fp_at = 0; // already popped
	struct rule rule = {
		.cfa_offset = layout->cfa_offset,
		.ra_at = (int16_t)ra_at,
		.fp_at = (int16_t)fp_at,
		.index = intern_layout(table, layout),
		.kind = from_sp ? RULE_FROM_SP : RULE_FROM_FP,
	};
	if (!(from_sp || layout->cfa_register == arch->fp) || !ra_at || rule.ra_at != ra_at ||
	    rule.fp_at != fp_at || layout->lost >> arch->fp & 1)
		rule.kind = RULE_LAYOUT;
	return rule;
}

// The row of call frame information for `address`, or NULL. The caller frees it.
static Dwarf_Frame *cfi_row_at(struct image *image, uint64_t address)
{
	static const enum image_cfi sections[] = { IMAGE_EH_FRAME, IMAGE_DEBUG_FRAME };
	array_for_each(section, sections) {
		Dwarf_CFI *cfi = image_cfi(image, *section);
		Dwarf_Frame *row;
		if (cfi && dwarf_cfi_addrframe(cfi, address, &row) == 0)
			return row;
	}
	return NULL;
}

enum register_rule {
	UNCHANGED,
	UNDEFINED,
	AT_CFA_OFFSET,
	IS_CFA,
	OTHER,
};

static enum register_rule register_rule(Dwarf_Frame *row, int number, int32_t *ret_offset)
{
	Dwarf_Op scratch[3], *ops;
	size_t count;
	if (dwarf_frame_register(row, number, scratch, &ops, &count) != 0)
		return OTHER;
	if (!count)
		return ops ? UNDEFINED : UNCHANGED;
	if (ops[0].atom != DW_OP_call_frame_cfa || count > 2)
		return OTHER;
	if (count == 2 && ops[1].atom != DW_OP_plus_uconst)
		return ops[1].atom == DW_OP_stack_value ? IS_CFA : OTHER;
	int64_t offset = count == 2 ? (int64_t)ops[1].number : 0;
	*ret_offset = (int32_t)offset;
	return *ret_offset == offset ? AT_CFA_OFFSET : OTHER;
}

// Whether the row says that there is no caller.
static bool cfi_row_is_outermost(Dwarf_Frame *row)
{
	int32_t offset;
	return register_rule(row, dwarf_frame_info(row, NULL, NULL, NULL), &offset) == UNDEFINED;
}

static bool read_cfa(Dwarf_Frame *row, struct frame_layout *layout)
{
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(row, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
	    ops->number >= ARCH_MAX_REGISTERS)
		return false;
	layout->cfa_register = ops->number;
	layout->cfa_offset = (int32_t)ops->number2;
	return layout->cfa_offset == (int64_t)ops->number2;
}

// Converts the row, as nearly all allow. Returns false for a row that needs step_by_cfi().
static bool cfi_row_to_layout(Dwarf_Frame *row, const struct arch *arch, struct frame_layout *ret)
{
	bool is_signal;
	int32_t offset;
	*ret = (struct frame_layout){ 0 };
	if (dwarf_frame_info(row, NULL, NULL, &is_signal) != arch->ra || is_signal ||
	    !read_cfa(row, ret))
		return false;
	enum register_rule rule = register_rule(row, arch->sp, &offset);
	if (rule == AT_CFA_OFFSET || rule == OTHER)
		return false;
	for_each_register(number, arch->callee_saved | UINT32_C(1) << arch->ra) {
		// libdw reports "undefined" also for "not mentioned", which means unchanged.
		rule = register_rule(row, (int)number, &offset);
		if (rule == IS_CFA || rule == OTHER)
			return false;
		if (rule == AT_CFA_OFFSET) {
			ret->saved |= UINT32_C(1) << number;
			ret->saved_at[number] = offset;
		}
	}
	return true;
}

// On aarch64 the PLT pushes two words for lazy binding, the second of which is the return address.
// glibc's CFI for the resolver leaves them out of the frame, and so puts that address above the
// CFA. It does not mention them at all until the second instruction.
static void include_words_of_plt(struct unwind_table *table, uint64_t address,
				 struct frame_layout *layout)
{
	const struct arch *arch = table->arch;
	const int word = sizeof(uint64_t);
	struct frame_layout described = *layout;
	if (!layout->saved && entry_starts_function(table->image, address)) {
		AUTO_FREE Dwarf_Frame *next = cfi_row_at(table->image, address + sizeof(uint32_t));
		if (!next || !cfi_row_to_layout(next, arch, &described))
			return;
	}
	if (described.cfa_register != arch->sp || described.saved != UINT32_C(1) << arch->ra ||
	    described.saved_at[arch->ra] != word)
		return;
	layout->cfa_offset += 2 * word;
	layout->saved = described.saved;
	layout->saved_at[arch->ra] = -word;
}

static struct rule rule_from_image(struct unwind_table *table, uint64_t address, bool is_return)
{
	struct frame_layout layout;
	// Linkers give the PLT wrong CFI or none. A PLT stub makes no call, so no return leads
	// there.
	if (!is_return &&
	    table->arch->layout_in_plt(image_plt(table->image, address), address, &layout))
		return rule_from_layout(table, &layout);

	AUTO_FREE Dwarf_Frame *row = cfi_row_at(table->image, address - is_return);
	if (!row)
		return (struct rule){ .kind = RULE_NONE };
	if (cfi_row_is_outermost(row))
		return (struct rule){ .kind = RULE_OUTERMOST };
	if (cfi_row_to_layout(row, table->arch, &layout)) {
		include_words_of_plt(table, address - is_return, &layout);
		return rule_from_layout(table, &layout);
	}
	vector_push(&table->rows, TAKE(row));
	return (struct rule){ .kind = RULE_CFI_ROW, .index = table->rows.count - 1 };
}

static bool find_go_function(const struct unwind_table *table, uint64_t address,
			     struct go_function *ret)
{
	return table->image && go_table_find(image_go_table(table->image), address, ret);
}

static struct rule rule_from_go(struct unwind_table *table, const struct go_function *function,
				uint64_t address, bool is_return)
{
	struct frame_layout layout;
	if (go_starts_stack(table->image, function))
		return (struct rule){ .kind = RULE_OUTERMOST };
	if (!go_frame_layout(table->image, function, address, is_return, &layout))
		return (struct rule){ .kind = RULE_OPAQUE };
	struct rule rule = rule_from_layout(table, &layout);
	rule.has_frame_record = go_has_frame_record(table->image, function, address, is_return);
	return rule;
}

static struct rule rule_create(struct unwind_table *table, uint64_t address, bool is_return)
{
	struct code code = code_around(table, address - is_return);
	bool follows_call = !is_return || table->arch->follows_call(code, address) ||
			    (!table->image && !code.bytes.size);

	struct rule rule = { .kind = RULE_NONE };
	struct go_function function;
	bool is_go = find_go_function(table, address - is_return, &function);
	// While rt_sigreturn runs, the pc is past its instruction and the trampoline's CFI.
	if (table->arch->is_signal_trampoline(code, address) ||
	    (!is_return && table->arch->follows_syscall(code, address) &&
	     table->arch->is_signal_trampoline(code, address - table->arch->syscall_size)))
		rule.kind = RULE_SIGNAL;
	else if (is_go)
		rule = rule_from_go(table, &function, address, is_return);
	else if (table->image && !follows_call && entry_starts_function(table->image, address))
		rule.kind = RULE_FAKE_RETURN;
	else if (table->image)
		rule = rule_from_image(table, address, is_return);
	// Go puts the address of runtime.goexit on each new stack by hand.
	follows_call |= is_go && rule.kind == RULE_OUTERMOST;
	rule.follows_call = follows_call && rule.kind != RULE_SIGNAL;

	if (table->image && image_overwritten(table->image))
		rule = (struct rule){ .kind = RULE_NONE, .follows_call = true };
	return *rule_map_put(&table->rules, rule_key(address, is_return)) = rule;
}

struct rule rule_in_table(struct unwind_table *table, uint64_t address, bool is_return)
{
	SCOPED_LOCK(&table->lock);
	const struct rule *rule = rule_map_get(&table->rules, rule_key(address, is_return));
	return likely(rule) ? *rule : rule_create(table, address, is_return);
}

bool unwind_table_is_callable(struct unwind_table *table, uint64_t address)
{
	struct rule rule = rule_in_table(table, address, false);
	if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP && rule.kind != RULE_LAYOUT)
		return rule.kind != RULE_CFI_ROW;
	SCOPED_LOCK(&table->lock);
	const struct frame_layout *layout = &table->layouts.items[rule.index];
	return layout->cfa_register == table->arch->sp &&
	       layout->cfa_offset == table->arch->entry_layout.cfa_offset;
}

static bool analyse(struct unwind_table *table, uint64_t address, bool is_return,
		    struct frame_layout *ret)
{
	const struct arch *arch = table->arch;
	struct code code = code_around(table, address - is_return);
	struct image_range function;
	if (table->image && image_symbol(table->image, address - is_return, &function)) {
		struct reader r = reader_at(code.bytes, function.start - code.address);
		struct code body = { reader_span(&r, MIN(function.size, r.left)), function.start };
		if (!function.is_fragment &&
		    arch->layout_from_prologue(body, function.start, address, ret))
			return true;
		if (address - function.start >= function.size)
			return false; // after a call that does not return comes another function
	}
	return arch->layout_from_epilogue(code, address, ret);
}

static struct guess guess_create(struct unwind_table *table, uint64_t address, bool is_return)
{
	struct frame_layout layout = { 0 };
	struct guess guess = { 0 };
	// Go's table is exact, so no guess can improve on it.
	if (!find_go_function(table, address - is_return, &(struct go_function){ 0 })) {
		guess.has_layout = analyse(table, address, is_return, &layout);
		guess.is_entry =
			table->image && entry_code_holds(table->image, address - is_return);
	}
	if (guess.has_layout)
		guess.index = intern_layout(table, &layout);
	if (table->image && image_overwritten(table->image))
		guess = (struct guess){ 0 };
	return *guess_map_put(&table->guesses, rule_key(address, is_return)) = guess;
}

struct guess guess_at(struct unwind_table *table, uint64_t address, bool is_return,
		      struct frame_layout *ret_layout)
{
	SCOPED_LOCK(&table->lock);
	const struct guess *known = guess_map_get(&table->guesses, rule_key(address, is_return));
	struct guess guess = known ? *known : guess_create(table, address, is_return);
	if (guess.has_layout && ret_layout)
		*ret_layout = table->layouts.items[guess.index];
	return guess;
}
