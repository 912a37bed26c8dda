#include "runtime/hotspot/reuse.h"

#include "base/clock.h"

// To unload a class and load another in its place, the JVM needs a full collection. That of an
// empty heap takes half a millisecond on a fast CPU.
#define FASTEST_REUSE_NS (200 * NS_PER_US)

static uint64_t present_ns(const struct reuse_guard *guard)
{
	uint64_t now = now_ns();
	return MAX(now, guard->event_ns);
}

static void read_count(struct reuse_guard *guard, struct target_memory *memory)
{
	uint32_t count;
	guard->counted_ns = present_ns(guard);
	guard->has_ended = !memory_read_uncached(memory, guard->counter, &count, sizeof(count));
	if (guard->has_ended || count == guard->count)
		return;
	guard->count = count;
	guard->changed_ns = present_ns(guard);
}

static void find_counter(struct reuse_guard *guard, struct target_memory *memory,
			 const struct jvm_layout *layout)
{
	uint64_t heap = jvm_field_get(memory, 0, layout->collected_heap);
	if (!heap)
		return; // no class has been loaded yet
	guard->counter = jvm_find_counter(memory, layout, "java.cls.unloadedClasses");
	guard->counts_unloading = guard->counter;
	guard->counter = guard->counter ?: heap + layout->total_collections.at;
	guard->count = memory_u32(memory, guard->counter);
}

void reuse_begin_event(struct reuse_guard *guard, struct target_memory *memory,
		       const struct jvm_layout *layout, bool is_stopped)
{
	guard->is_stopped = is_stopped;
	guard->event_ns = memory->event_ns;
	guard->refreshed_ns = memory->refreshed_ns;
	if (!guard->counter)
		find_counter(guard, memory, layout);
	if (guard->counter && guard->counted_ns < guard->event_ns)
		read_count(guard, memory);
}

bool reuse_suspects(struct reuse_guard *guard, struct target_memory *memory,
		    const struct reuse_check *replaced)
{
	uint64_t now = present_ns(guard), event_ns = guard->event_ns;
	if (guard->is_stopped || now - event_ns < FASTEST_REUSE_NS)
		return false;
	// It was replaced at some time between that check and now. If the event is nearer to the
	// check, it more likely saw the old one.
	if (replaced && event_ns < replaced->read_ns + (now - event_ns))
		return true;
	// Most collections unload nothing, and to suspect them all would leave much unknown.
	if (!guard->counter || !(guard->counts_unloading || guard->has_seen_reuse))
		return false;
	if (now - guard->counted_ns > FASTEST_REUSE_NS / 2)
		read_count(guard, memory);
	return guard->changed_ns > event_ns;
}
