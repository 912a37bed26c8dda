#include "runtime/hotspot/sites.h"

#include "base/clock.h"
#include "runtime/hotspot/scopes.h"

// The JVM needs longer than this to free a method's code, compile another in its place and run
// that. Even then the new code would need a call that returns to the very same address.
#define LEASE_NS (20 * NS_PER_MS)
#define MAX_SITES 65536

static uint64_t key_of(uint64_t pc, bool is_return)
{
	return pc << 1 | is_return;
}

static void describe_interpreter(const struct jvm *jvm, struct jvm_site *site, uint64_t pc,
				 bool is_return)
{
	const struct jvm_cpu *cpu = jvm->cpu;
	uint8_t bytes[2 * JVM_CPU_REACH];
	struct code code = jvm_blob_code_near(jvm, &site->blob, pc, bytes);
	if (cpu->is_return_entry(code, pc, is_return))
		site->java_return = JAVA_RETURN_PLAIN;
	site->is_filling_frame = cpu->is_filling_frame && cpu->is_filling_frame(code, pc);
}

static bool is_handler(const struct jvm *jvm, const struct jvm_blob *blob, struct jvm_field field,
		       uint64_t pc)
{
	uint64_t base = field.size == sizeof(uint64_t) ? 0 : blob->start;
	return pc == base + jvm_get(jvm, blob->start, field);
}

// A call to an intrinsic has no position. The next one would often claim that an unrelated inlined
// method made the call, so this keeps only the frames that the previous position has too.
static size_t keep_shared_frames(struct jvm *jvm, const struct jvm_scopes *scopes, uint64_t pc,
				 struct stack_frame *frames, size_t count)
{
	struct stack_frame before[MAX_INLINED];
	size_t left = jvm_scopes_decode(jvm, scopes, jvm_scopes_before(jvm, scopes, pc), before);
	size_t first = count - 1;
	for (; first && left > 1; first--, left--) {
		if (frames[first].line != before[left - 1].line ||
		    frames[first - 1].function != before[left - 2].function)
			break;
	}
	memmove(frames, &frames[first], (count - first) * sizeof(*frames));
	return count - first;
}

// Returns the number of frames, which is 0 if they cannot be named.
static size_t describe_compiled(struct jvm *jvm, struct jvm_site *site, uint64_t pc, bool is_return,
				struct stack_frame frames[MAX_INLINED])
{
	const typeof(jvm->layout.nmethod) *layout = &jvm->layout.nmethod;
	const struct jvm_blob *blob = &site->blob;
	struct jvm_scopes scopes = jvm_scopes_of(jvm, blob);
	if (is_return && (is_handler(jvm, blob, layout->deopt_handler, pc) ||
			  is_handler(jvm, blob, layout->deopt_mh_handler, pc))) {
		site->java_return = JAVA_RETURN_DEOPTIMIZED;
		site->orig_pc_at = jvm_get(jvm, blob->start, layout->orig_pc_offset);
		return jvm_scopes_decode(jvm, &scopes, 0, frames);
	}
	// Stubs follow the method's body. Most lead from one of its calls to the interpreter. One
	// that makes a call itself handles an exception, in the method's frame.
	if (scopes.descriptor_count && !is_return && jvm_blob_is_past_body(jvm, blob, pc)) {
		frames[0] = (struct stack_frame){ jvm_blob_function(jvm, blob, pc) };
		return 1;
	}
	struct jvm_position position = { 0 };
	bool is_in_body = scopes.descriptor_count && pc >= blob->frame_complete;
	if (is_in_body)
		position = jvm_scopes_find(jvm, &scopes, pc + !is_return);
	// A wrapper has no positions, and that of Continuation.enterSpecial calls Java.
	if (is_return && (position.pc == pc || !scopes.descriptor_count))
		site->java_return = JAVA_RETURN_PLAIN;
	if (position.pc == pc)
		site->rule = RULE_FIXED;
	size_t count = jvm_scopes_decode(jvm, &scopes, position.scope, frames);
	if (!count || !is_in_body || position.pc == pc)
		return count;

	if (!position.scope)
		frames[0].line = 0;
	if (!jvm->has_coarse_positions)
		return count;
	runtime_note(
		&jvm->base,
		"in compiled Java code, the innermost line and inlined methods are the nearest "
		"that the JVM recorded; to make them exact, start it with "
		"-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
	return is_return ? keep_shared_frames(jvm, &scopes, pc, frames, count) : count;
}

static struct jvm_site *read_site(struct jvm *jvm, uint64_t pc, bool is_return)
{
	struct jvm_site site = { .check = reuse_check_now(&jvm->guard), .frame_count = 1 };
	struct stack_frame frames[MAX_INLINED];
	// A return address may follow a blob's last instruction.
	if (!jvm_blob_find(jvm, pc, &site.blob) &&
	    !(is_return && jvm_blob_find(jvm, pc - 1, &site.blob)))
		return NULL;
	if (is_return)
		site.pushed = jvm_blob_pushed_for_call(jvm, &site.blob, pc);
	if (site.blob.kind != BLOB_COMPILED) {
		frames[0] = (struct stack_frame){ jvm_blob_function(jvm, &site.blob, pc) };
		site.is_call_stub =
			is_return && pc == jvm_get(jvm, 0, jvm->layout.call_stub_return);
		if (site.is_call_stub)
			site.java_return = JAVA_RETURN_PLAIN;
		else if (site.blob.kind == BLOB_INTERPRETER)
			describe_interpreter(jvm, &site, pc, is_return);
	} else if (!(site.frame_count = describe_compiled(jvm, &site, pc, is_return, frames))) {
		frames[site.frame_count++] =
			(struct stack_frame){ runtime_marker(&jvm->base, SCRIPT_UNKNOWN) };
		site.blob.identity = 0; // so that the next event tries again
	}
	struct jvm_site *copy = xmalloc(sizeof(site) + site.frame_count * sizeof(*frames));
	*copy = site;
	memcpy(copy->frames, frames, site.frame_count * sizeof(*frames));
	return copy;
}

static bool is_permanent(const struct jvm_blob *blob)
{
	return blob->kind != BLOB_COMPILED && blob->kind != BLOB_STUB;
}

static bool is_trusted(const struct jvm *jvm, const struct jvm_site *site)
{
	const struct reuse_guard *guard = &jvm->guard;
	if (site->used_ns == guard->event_ns || is_permanent(&site->blob))
		return true;
	if (!site->blob.identity)
		return false;
	if (guard->has_ended)
		return reuse_trusts(guard, site->check,
				    site->java_return ? REUSE_FOREVER : LEASE_NS);
	return reuse_trusts(guard, site->check, site->java_return ? LEASE_NS : 0);
}

// Checks `old`, which may be NULL, or replaces it.
static struct jvm_site *renew(struct jvm *jvm, struct jvm_site *old, uint64_t pc, bool is_return)
{
	bool was_known = old && old->blob.identity;
	if (was_known && jvm_blob_is_current(jvm, &old->blob)) {
		old->check = reuse_check_now(&jvm->guard);
		return old;
	}
	AUTO_FREE struct jvm_site *site = read_site(jvm, pc, is_return);
	if (!site || (site->blob.kind == BLOB_COMPILED &&
		      reuse_suspects(&jvm->guard, jvm->memory, was_known ? &old->check : NULL)))
		return NULL;
	free(old);
	return *jvm_site_map_put(&jvm->sites, key_of(pc, is_return)) = TAKE(site);
}

struct jvm_site *jvm_site_at(struct jvm *jvm, uint64_t pc, bool is_return)
{
	pc &= ~jvm->signature_bits;
	if (pc < jvm->code_low || pc >= jvm->code_high)
		return NULL;
	struct jvm_site **slot = jvm_site_map_get(&jvm->sites, key_of(pc, is_return));
	struct jvm_site *site = slot ? *slot : NULL;
	if (unlikely(!site || !is_trusted(jvm, site)))
		site = renew(jvm, site, pc, is_return);
	if (site)
		site->used_ns = jvm->guard.event_ns;
	return site;
}

void jvm_sites_trim(struct jvm *jvm)
{
	if (map_count(&jvm->sites) > MAX_SITES)
		jvm_sites_clear(jvm);
}

void jvm_sites_clear(struct jvm *jvm)
{
	map_for_each(slot, &jvm->sites)
		free(map_value(&jvm->sites, slot));
	jvm_site_map_free(&jvm->sites);
}
