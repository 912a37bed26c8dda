#include "runtime/hotspot/methods.h"

#include "base/buffer.h"
#include "base/clock.h"

#define LEASE_NS (250 * NS_PER_MS)
#define MAX_METHODS 32768
#define LONGEST_SYMBOL 2048
#define LONGEST_LINE_TABLE KIB(64)
#define HAS_LINE_TABLE 1 // among the flags of a ConstMethod
#define LONG_LINE_ENTRY 0xff

uint32_t jvm_read_number(const struct jvm *jvm, struct reader *r)
{
	// From version 20 the coding avoids zero bytes.
	uint32_t excluded = jvm->version >= 20, sum = 0;
	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint8_t byte = reader_u8(r);
		sum += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t read_signed_number(const struct jvm *jvm, struct reader *r)
{
	uint32_t zigzag = jvm_read_number(jvm, r);
	return zigzag >> 1 ^ -(zigzag & 1);
}

// Java's modified UTF-8 codes a character above U+FFFF as two surrogates, in three bytes each.
// Returns that character, or 0 and reads nothing.
static uint32_t read_surrogate_pair(struct reader *r)
{
	const uint8_t *b = r->pos;
	if (r->left < 6 || b[0] != 0xed || b[1] >> 4 != 0xa || b[3] != 0xed || b[4] >> 4 != 0xb)
		return 0;
	reader_skip(r, 6);
	return 0x10000 + ((b[1] & 15) << 16 | (b[2] & 63) << 10 | (b[4] & 15) << 6 | (b[5] & 63));
}

// Appends a Symbol's text. False unless it could be a name.
static bool put_symbol(const struct jvm *jvm, uint64_t symbol, struct buffer *out)
{
	uint8_t text[LONGEST_SYMBOL];
	size_t length = jvm_get(jvm, symbol, jvm->layout.symbol.length);
	if (!length || length > sizeof(text))
		return false;
	memory_read(jvm->memory, symbol + jvm->layout.symbol.body.at, text, length);
	for (struct reader r = reader_of(text, length); r.left;) {
		if (*r.pos < ' ')
			return false;
		uint32_t character = read_surrogate_pair(&r);
		if (character)
			buffer_put_utf8(out, character);
		else
			buffer_putc(out, (char)reader_u8(&r));
	}
	return true;
}

static bool put_constant(const struct jvm *jvm, uint64_t pool, uint64_t index, struct buffer *out)
{
	uint64_t slot = pool + jvm->layout.pool.size + index * sizeof(uint64_t);
	return index && index < jvm_get(jvm, pool, jvm->layout.pool.length) &&
	       put_symbol(jvm, memory_u64(jvm->memory, slot), out);
}

// A hidden class's name ends in its address, and up to version 20 a lambda's has a serial number.
static void drop_unstable_suffix(struct buffer *name)
{
	static const char lambda[] = "$$Lambda$";
	const char *text = buffer_text(name), *address = strstr(text, "+0x");
	if (address)
		name->size = address - text;
	const char *serial = strstr(buffer_text(name), lambda);
	if (serial && !serial[strlen(lambda) + strspn(serial + strlen(lambda), "0123456789")])
		name->size = serial - text + strlen(lambda) - 1;
}

// Java's own stack traces also hide the code that links method handles to their targets.
static bool is_method_handle_glue(const char *name)
{
	return starts_with(name, "java.lang.invoke.") &&
	       (strstr(name, ".LambdaForm$") || strstr(name, "$Holder.") ||
		strstr(name, ".VarHandleGuards.") || strstr(name, ".MethodHandle.linkTo") ||
		ends_with(name, ".invokeBasic"));
}

static const struct script_function *read_function(struct jvm *jvm, uint64_t const_method,
						   uint32_t first_line)
{
	const struct jvm_layout *layout = &jvm->layout;
	uint64_t pool = jvm_get(jvm, const_method, layout->const_method.constants);
	uint64_t klass = jvm_get(jvm, pool, layout->pool.holder);
	AUTO_BUFFER struct buffer name = { 0 }, file = { 0 };
	if (!put_symbol(jvm, jvm_get(jvm, klass, layout->klass.name), &name))
		return NULL;
	drop_unstable_suffix(&name);

	buffer_put(&file, name.data, base_name(buffer_text(&name)) - name.data);
	uint64_t source = jvm_get(jvm, pool, layout->pool.source_index) ?:
				  jvm_get(jvm, klass, layout->klass.source_index);
	bool has_file = first_line && put_constant(jvm, pool, source, &file);

	for (char *slash = name.data; (slash = strchr(slash, '/'));)
		*slash = '.';
	buffer_putc(&name, '.');
	if (!put_constant(jvm, pool, jvm_get(jvm, const_method, layout->const_method.name_index),
			  &name))
		return NULL;
	struct script_function model = {
		.name = buffer_text(&name),
		.file = has_file ? buffer_text(&file) : NULL,
		.line = first_line,
	};
	model.is_runtime = is_method_handle_glue(model.name);
	return runtime_function(&jvm->base, model);
}

static int compare_lines(const void *a, const void *b)
{
	const struct jvm_line *x = a, *y = b;
	return COMPARE(x->bci, y->bci) ?: COMPARE(x->line, y->line);
}

// Returns a method that has only its lines. Their table follows the bytecode.
static struct jvm_method *read_lines(const struct jvm *jvm, uint64_t table, size_t size)
{
	AUTO_FREE uint8_t *bytes = xmalloc(size + 1);
	memory_read(jvm->memory, table, bytes, size);
	struct jvm_method *method = xcalloc(1, sizeof(*method) + size * sizeof(*method->lines));
	struct reader r = reader_of(bytes, size);
	struct jvm_line entry = { 0 };
	for (uint8_t first; (first = reader_u8(&r));) {
		entry.bci += first == LONG_LINE_ENTRY ? read_signed_number(jvm, &r) : first >> 3;
		entry.line += first == LONG_LINE_ENTRY ? read_signed_number(jvm, &r) : first & 7;
		method->lines[method->line_count++] = entry;
	}
	qsort(method->lines, method->line_count, sizeof(entry), compare_lines);
	return xreallocarray(method, 1, sizeof(*method) + method->line_count * sizeof(entry));
}

static uint64_t read_identity(const struct jvm *jvm, uint64_t address)
{
	const typeof(jvm->layout.const_method) *layout = &jvm->layout.const_method;
	uint64_t const_method = jvm_get(jvm, address, layout->of_method);
	return const_method * 31 + jvm_get(jvm, const_method, layout->constants) +
	       (jvm_get(jvm, const_method, layout->name_index) << 48);
}

static struct jvm_method *read_method(struct jvm *jvm, uint64_t address)
{
	const typeof(jvm->layout.const_method) *layout = &jvm->layout.const_method;
	uint64_t const_method = jvm_get(jvm, address, layout->of_method);
	uint64_t size = jvm_get(jvm, const_method, layout->words) * sizeof(uint64_t);
	uint32_t code_size = jvm_get(jvm, const_method, layout->code_size);
	uint64_t table_at = layout->size + code_size;
	if (size < table_at)
		return NULL;
	bool has_lines = jvm_get(jvm, const_method, layout->flags) & HAS_LINE_TABLE;
	struct jvm_method *method = read_lines(
		jvm, const_method + table_at, MIN(size - table_at, has_lines * LONGEST_LINE_TABLE));
	method->code = const_method + layout->size;
	method->code_size = code_size;
	method->identity = read_identity(jvm, address);
	method->pool_cache =
		jvm_get(jvm, jvm_get(jvm, const_method, layout->constants), jvm->layout.pool.cache);
	method->check = reuse_check_now(&jvm->guard);
	method->function = read_function(jvm, const_method, jvm_method_line(method, 0));
	if (method->function)
		return method;
	free(method);
	return NULL;
}

const struct jvm_method *jvm_method_at(struct jvm *jvm, uint64_t address)
{
	struct jvm_method **slot = jvm_method_map_get(&jvm->methods, address);
	struct jvm_method *old = slot ? *slot : NULL;
	struct reuse_guard *guard = &jvm->guard;
	if (likely(old && reuse_trusts(guard, old->check, LEASE_NS)))
		return old;
	if (old && reuse_trusts(guard, old->check, REUSE_FOREVER) &&
	    (guard->has_ended || read_identity(jvm, address) == old->identity)) {
		old->check = reuse_check_now(guard);
		return old;
	}

	AUTO_FREE struct jvm_method *method = read_method(jvm, address);
	if (!method)
		return NULL;
	bool is_new = !old || old->function != method->function;
	guard->has_seen_reuse |= old && is_new;
	if (is_new && reuse_suspects(guard, jvm->memory, old ? &old->check : NULL))
		return NULL;
	if (!old && map_count(&jvm->methods) >= MAX_METHODS)
		jvm_methods_clear(jvm);
	free(old);
	return *jvm_method_map_put(&jvm->methods, address) = TAKE(method);
}

uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bci)
{
	size_t after = partition_point(i, method->line_count, method->lines[i].bci <= bci);
	return method->line_count ? method->lines[after ? after - 1 : 0].line : 0;
}

void jvm_methods_clear(struct jvm *jvm)
{
	map_for_each(slot, &jvm->methods)
		free(map_value(&jvm->methods, slot));
	jvm_method_map_free(&jvm->methods);
}
