#include "runtime/hotspot/hotspot.h"

#include "base/clock.h"
#include "image/image.h"
#include "runtime/hotspot/markers.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/sites.h"
#include "runtime/hotspot/walk.h"

#define OLDEST_VERSION 11
#define NEWEST_VERSION 25
#define RETRY_NS (10 * NS_PER_MS)

static struct runtime_file *probe(struct image *image)
{
	struct jvm_file file = { 0 };
	for (size_t i = 0; i < JVM_EXPORTS; i++) {
		struct image_range symbol;
		if (!image_find_export(image, jvm_export_names[i], &symbol))
			return NULL;
		file.exports[i] = symbol.start;
	}
	return xmemdup(&file, sizeof(file));
}

static void release(struct runtime_file *file)
{
	id_map_free(&((struct jvm_file *)file)->markers);
}

static bool owns_function(const char *name UNUSED)
{
	return true;
}

static struct runtime *attach(const struct runtime *base)
{
	struct jvm *jvm = xcalloc(1, sizeof(*jvm));
	jvm->base = *base;
	jvm->file = (struct jvm_file *)base->file;
	return &jvm->base;
}

static void detach(struct runtime *runtime)
{
	struct jvm *jvm = (struct jvm *)runtime;
	jvm_sites_clear(jvm);
	jvm_methods_clear(jvm);
	vector_free(&jvm->stubs);
	free(jvm);
}

static void read_layout(struct jvm *jvm)
{
	uint64_t exports[JVM_EXPORTS];
	for (size_t i = 0; i < JVM_EXPORTS; i++)
		exports[i] = jvm->base.bias + jvm->file->exports[i];
	jvm->has_layout = jvm_layout_read(jvm->memory, exports, &jvm->layout);
	jvm->next_attempt_ns = jvm->has_layout ? 0 : jvm->memory->event_ns + RETRY_NS;
}

static bool is_readable(const struct jvm *jvm)
{
	uint8_t byte;
	return memory_read_uncached(jvm->memory, jvm->base.bias + jvm->file->exports[JVM_FIELDS],
				    &byte, sizeof(byte));
}

static enum jvm_state find_state(struct jvm *jvm, const struct arch *arch)
{
	const struct jvm_layout *layout = &jvm->layout;
	if (!jvm->has_layout)
		read_layout(jvm);
	jvm->version = jvm_get(jvm, 0, layout->major_version);
	jvm->code_low = jvm_get(jvm, 0, layout->low_bound);
	jvm->code_high = jvm_get(jvm, 0, layout->high_bound);
	// This comes last, since a JVM that ends during those reads looks unstarted or unusual.
	if (!is_readable(jvm)) {
		runtime_note(
			&jvm->base,
			"some Java methods are not shown, since a JVM's memory could not be read: "
			"it had ended, or this user may not trace it");
		return JVM_UNREADABLE;
	}
	// The JVM sets its version after its constructors have run, and makes its code cache later.
	if (!jvm->version || (layout->high_bound.size && !jvm->code_high))
		return JVM_UNSTARTED;

	jvm->cpu = jvm_cpu_of(arch, jvm->version);
	// Java 8 has HotSpot 25, from an older series, but its tables lack much.
	if (jvm->has_layout && jvm->cpu && jvm->version >= OLDEST_VERSION &&
	    jvm->version <= NEWEST_VERSION) {
		jvm->has_coarse_positions =
			!jvm_flag_is_on(jvm->memory, layout, "DebugNonSafepoints");
		return JVM_UNDERSTOOD;
	}
	AUTO_FREE char *note =
		xasprintf("Java methods are shown only for usual builds of Java %d to %d; for "
			  "native frames, start it with -XX:+PreserveFramePointer and a perf map",
			  OLDEST_VERSION, NEWEST_VERSION);
	runtime_note(&jvm->base, note);
	jvm->keeps_frame_pointers = jvm_flag_is_on(jvm->memory, layout, "PreserveFramePointer");
	return JVM_UNSUPPORTED;
}

static void begin_event(struct jvm *jvm, struct runtime_stack *stack)
{
	jvm->memory = stack->memory;
	jvm->signature_bits = unwind_signature_bits(stack->request);
	if ((jvm->state == JVM_UNSTARTED || jvm->state == JVM_UNREADABLE) &&
	    jvm->memory->event_ns >= jvm->next_attempt_ns)
		jvm->state = find_state(jvm, stack->request->arch);
	if (jvm->state == JVM_UNDERSTOOD)
		reuse_begin_event(&jvm->guard, jvm->memory, &jvm->layout, stack->is_stopped);
}

static bool claims(struct runtime *runtime, struct runtime_stack *stack, uint64_t address,
		   bool is_generated)
{
	struct jvm *jvm = (struct jvm *)runtime;
	if (!is_generated)
		return false;
	if (!jvm->is_in_event)
		begin_event(jvm, stack);
	jvm->is_in_event = true;
	if (jvm->state == JVM_UNSTARTED || jvm->keeps_frame_pointers)
		return false;
	// Code that is not understood is claimed too, since the unwinder would skip its callers.
	return !jvm->code_high || (address >= jvm->code_low && address < jvm->code_high);
}

static enum step_result step(struct runtime *runtime, struct runtime_stack *stack,
			     struct frame_cursor *cursor)
{
	struct jvm *jvm = (struct jvm *)runtime;
	if (jvm->state == JVM_UNDERSTOOD)
		return jvm_step(jvm, stack, cursor);
	frame_list_add_native(stack->list, runtime_native_frame(stack, cursor));
	return STEP_TRUNCATED;
}

static void complete(struct runtime *runtime, struct runtime_stack *stack)
{
	struct jvm *jvm = (struct jvm *)runtime;
	if (!jvm->is_in_event)
		return;
	stack->list->whole &= !jvm->has_gap;
	jvm->is_in_event = jvm->has_gap = false;
	jvm_insert_marker(jvm, stack->list);
	jvm_sites_trim(jvm);
}

const struct runtime_ops hotspot_runtime = {
	.language = "java",
	.max_lag_ns = 4 * NS_PER_MS,
	.probe = probe,
	.release = release,
	.owns_function = owns_function,
	.attach = attach,
	.detach = detach,
	.claims = claims,
	.step = step,
	.complete = complete,
};
