#include "runtime/python/merge.h"

// A truncated stack still gets its outer Python frames, after this.
#define GAP "[missing native frames]"

struct merger {
	const struct python_merge *merge;
	const struct python_item *next, *end;
	struct frame_list *out;
	size_t merged_count; // of the frames in `out` up to the last Python frame
	bool counts_entries;
};

static enum python_role role_of(const struct python_merge *merge, const struct stack_frame *frame)
{
	if (frame->function)
		return ROLE_OTHER;
	const struct unwind_frame *native = &frame->native;
	return python_role_at(merge->natives,
			      native->pc - native->is_return - merge->codes->runtime->bias);
}

size_t python_count_entries(const struct python_merge *merge)
{
	size_t count = 0;
	vector_for_each(frame, &merge->stack->list->frames)
		count += role_of(merge, frame) == ROLE_INTERPRETER;
	return count;
}

// One marker stands for any number of frames in a row.
static void add_marker(struct merger *merger, const char *name)
{
	const struct script_function *marker = runtime_marker(merger->merge->codes->runtime, name);
	const struct stack_frame *frames = merger->out->frames.items;
	size_t count = merger->out->frames.count;
	while (count && !frames[count - 1].function && !string_equal(name, SCRIPT_UNKNOWN))
		count--;
	if (!count || frames[count - 1].function != marker)
		frame_list_add_script(merger->out, marker, 0);
}

static void add_frame(struct merger *merger, const struct python_item *item)
{
	const struct python_merge *merge = merger->merge;
	const struct python_code *code =
		item->kind == ITEM_FRAME ? python_codes_find(merge->codes, merge->stack, item) :
					   NULL;
	if (!code)
		return add_marker(merger, SCRIPT_UNKNOWN);
	if (!code->function)
		return;
	bool has_started = item->offset >= 0;
	frame_list_add_script(merger->out, code->function,
			      has_started ? line_table_find(&code->lines, item->offset) :
					    code->function->line);
}

// The ITEM_ENTRY that ends the next group, or NULL. The walk gives one after every frame before
// 3.11, even if that is suspended.
static const struct python_item *next_entry(const struct merger *merger, bool has_suspended)
{
	for (const struct python_item *item = merger->next; item < merger->end; item++) {
		if (item->kind == ITEM_ENTRY && !(merger->counts_entries && has_suspended &&
						  item > merger->next && item[-1].is_suspended))
			return item;
	}
	return NULL;
}

static bool is_frame(const struct python_item *item)
{
	return item->kind == ITEM_FRAME || item->kind == ITEM_UNKNOWN;
}

static bool has_frames_left(const struct merger *merger)
{
	const struct python_item *item = merger->next;
	while (item < merger->end && !is_frame(item))
		item++;
	return item < merger->end;
}

// Adds the frames before `end`.
static void add_frames(struct merger *merger, const struct python_item *end)
{
	for (; merger->next < end; merger->next++) {
		if (is_frame(merger->next))
			add_frame(merger, merger->next);
	}
	merger->merged_count = merger->out->frames.count;
}

// Where the stack memory of a native frame ends; 0 if that is unknown.
static uint64_t end_of_frame(const struct frame_list *list, const struct stack_frame *frame)
{
	bool is_last = frame == vector_last(&list->frames);
	return is_last || frame->function || frame[1].function ? 0 : frame[1].native.sp;
}

// Whether the group that ends at `entry` belongs to this frame.
static bool runs_group(const struct merger *merger, const struct stack_frame *frame,
		       enum python_role role, const struct python_item *entry)
{
	uint64_t end = end_of_frame(merger->merge->stack->list, frame);
	if (!entry->address || !end)
		return role == ROLE_INTERPRETER;
	return entry->address >= frame->native.sp && entry->address < end;
}

// Before 3.11, the calls of the interpreter have to match the frames in number.
struct entry_count {
	size_t calls, frames, suspended;
	bool ends_suspended; // in 3.9, throw() cuts the chain after the one frame that it links in
};

static struct entry_count count_entries(const struct python_merge *merge)
{
	struct entry_count count = { python_count_entries(merge) };
	vector_for_each(item, merge->items) {
		count.frames += item->kind == ITEM_ENTRY;
		count.suspended += item->is_suspended;
		count.ends_suspended = is_frame(item) ? item->is_suspended : count.ends_suspended;
	}
	return count;
}

// Adds the suspended frames that come next, which throw() has linked to the last group.
static void add_suspended(struct merger *merger)
{
	while (merger->next < merger->end && merger->next->is_suspended) {
		const struct python_item *end = merger->next + 1;
		add_frames(merger, end + (merger->counts_entries && end < merger->end));
	}
}

static bool is_in_greenlet_module(const struct stack_frame *frame)
{
	const struct unwind_mapping *mapping = frame->function ? NULL : frame->native.mapping;
	const struct image *image =
		mapping && mapping->table ? unwind_table_image(mapping->table) : NULL;
	return image && image_find_export(image, "PyInit__greenlet", &(struct image_range){ 0 });
}

// A greenlet runs on top of whatever the thread's stack holds, so the frames beyond its start are
// not its callers. Returns whether the Python frames so far are a greenlet's.
static bool end_at_greenlet(struct merger *merger)
{
	struct frame_list *out = merger->out;
	for (size_t i = merger->merged_count; i && i < out->frames.count; i++) {
		if (is_in_greenlet_module(&out->frames.items[i])) {
			out->frames.count = i + 1;
			return merger->merge->stack->list->whole = true;
		}
	}
	return false;
}

// Adds the list's frames, each after the Python frames that it runs.
static void interleave(struct merger *merger)
{
	const struct python_merge *merge = merger->merge;
	// A call of the interpreter has no frame during its first and last instructions, and a
	// frame looks suspended before its first. Counting from the outside shows both.
	struct entry_count count =
		merger->counts_entries ? count_entries(merge) : (struct entry_count){ 0 };
	bool can_count = count.frames && merge->stack->list->whole && !count.ends_suspended;
	bool has_suspended = !can_count || count.frames > count.calls;
	bool skips_entry =
		can_count && count.calls == count.frames - has_suspended * count.suspended + 1;
	const struct python_item *entry = next_entry(merger, has_suspended);
	vector_for_each(frame, &merge->stack->list->frames) {
		enum python_role role = role_of(merge, frame);
		if (role == ROLE_INTERPRETER && skips_entry) {
			skips_entry = false;
		} else if (entry && runs_group(merger, frame, role, entry)) {
			add_frames(merger, entry + 1);
			vector_push(&merger->out->frames, *frame);
			if (has_suspended)
				add_suspended(merger);
			entry = next_entry(merger, has_suspended);
			continue;
		} else if (role == ROLE_INTERPRETER && !(entry && has_frames_left(merger))) {
			if (has_frames_left(merger))
				add_frames(merger, merger->end);
			else if (end_at_greenlet(merger))
				return;
			add_marker(merger, SCRIPT_UNKNOWN);
		} else if ((role == ROLE_COLLECTOR || role == ROLE_COMPILER) &&
			   has_frames_left(merger)) {
			add_marker(merger,
				   role == ROLE_COLLECTOR ? SCRIPT_COLLECTOR : SCRIPT_COMPILER);
		}
		vector_push(&merger->out->frames, *frame);
	}
}

void python_merge_frames(const struct python_merge *merge)
{
	struct frame_list *list = merge->stack->list, *out = merge->scratch;
	const python_items *items = merge->items;
	struct merger merger = { merge, items->items,
				 items->count ? vector_last(items) + 1 : items->items, out };
	merger.counts_entries = merge->codes->build->request.layout.entries == ENTRIES_EVERY_FRAME;
	out->frames.count = 0;
	interleave(&merger);
	if (has_frames_left(&merger)) {
		list->whole = false;
		add_marker(&merger, GAP);
		add_frames(&merger, merger.end);
	} else if (!list->whole) {
		end_at_greenlet(&merger);
	}
	typeof(list->frames) merged = out->frames;
	out->frames = list->frames;
	list->frames = merged;
}
