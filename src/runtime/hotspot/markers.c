#include "runtime/hotspot/markers.h"

#include "image/image.h"

#define MAX_CACHED 16384

static const struct {
	const char *prefix; // of a function, or of its class
	const char *marker;
} markers[] = {
	{ "JVM_GC", SCRIPT_COLLECTOR },
	{ "G1", SCRIPT_COLLECTOR },
	{ "GenCollect", SCRIPT_COLLECTOR },
	{ "SerialHeap", SCRIPT_COLLECTOR },
	{ "ParallelScavengeHeap", SCRIPT_COLLECTOR },
	{ "Shenandoah", SCRIPT_COLLECTOR },
	{ "ZBarrier", SCRIPT_COLLECTOR },
	{ "ZCollectedHeap", SCRIPT_COLLECTOR },
	{ "XBarrier", SCRIPT_COLLECTOR },
	{ "XCollectedHeap", SCRIPT_COLLECTOR },
	{ "CompileBroker", SCRIPT_COMPILER },
	{ "Deoptimization", SCRIPT_COMPILER },
	{ "SafepointSynchronize", "[safepoint]" },
};

// Returns an index in `markers`, or their number.
static size_t classify(const char *symbol)
{
	if (starts_with(symbol, "_ZN"))
		symbol += strlen("_ZN") + strspn(symbol + strlen("_ZN"), "K0123456789");
	size_t index = 0;
	while (index < ARRAY_LEN(markers) && !starts_with(symbol, markers[index].prefix))
		index++;
	return index;
}

static const char *marker_of(struct jvm *jvm, const struct unwind_frame *frame)
{
	struct jvm_file *file = jvm->file;
	if (!frame->mapping || frame->mapping->is_generated ||
	    frame->mapping->bias != jvm->base.bias)
		return NULL;
	if (map_count(&file->markers) > MAX_CACHED)
		id_map_free(&file->markers);
	uint64_t address = frame->pc - frame->is_return - jvm->base.bias;
	uint32_t *known = id_map_put(&file->markers, address);
	struct image_range range;
	if (!*known)
		*known = 1 + classify(image_symbol(file->base.image, address, &range) ?: "");
	return *known <= ARRAY_LEN(markers) ? markers[*known - 1].marker : NULL;
}

void jvm_insert_marker(struct jvm *jvm, struct frame_list *list)
{
	size_t index = 0;
	while (index < list->frames.count && !list->frames.items[index].function)
		index++;
	if (index == list->frames.count)
		return;
	for (; index; index--) {
		const char *marker = marker_of(jvm, &list->frames.items[index - 1].native);
		if (marker)
			return frame_list_insert_script(list, index,
							runtime_marker(&jvm->base, marker), 0);
	}
}
