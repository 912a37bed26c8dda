#include "profile/load/merge.h"

#include <inttypes.h>
#include <limits.h>

#include "profile/load/folding.h"

static const char *intern(struct merger *merger, const char *text)
{
	return string_set_intern(&merger->profile->strings, text);
}

static const char *intern_and_free(struct merger *merger, char *text)
{
	const char *kept = intern(merger, text);
	free(text);
	return kept;
}

// Two files with one path and no build id may differ. So `seen` counts those in this capture, and
// the Nth of them is taken to be the Nth of another capture.
static uint32_t add_image(struct merger *merger, const struct capture_image *image,
			  struct key_map *seen)
{
	struct profile *profile = merger->profile;
	const char *path = intern(merger, image->path);
	struct key key = {
		.a = (uintptr_t)path,
		.b = (uintptr_t)intern(merger, build_id_text(&image->build_id).hex),
	};
	bool unproved = image->kind == CAPTURE_IMAGE_FILE && !image->build_id.size;
	key.c = key_pair(image->kind, unproved ? (*key_map_put(seen, key))++ : 0);
	const char *name = path[0] == '[' ? path : base_name(path);
	struct profile_image added = { image->kind,	path,		name, name,
				       image->build_id, image->checksum };
	if (image->kind == CAPTURE_IMAGE_SCRIPT)
		added.language = intern(merger, image->language ?: "unknown");
	return find_or_add_index(&profile->images, key_map_put(&merger->images, key), added);
}

// Substitutions can make a demangled name a thousand times as long, so the total is limited.
static char *demangle_if_room(struct merger *merger, const char *mangled)
{
	char *name = merger->room_for_names ? merger->demangle(mangled) : NULL;
	if (!name)
		return NULL;
	merger->room_for_names -= MIN(merger->room_for_names, strlen(name));
	if (!merger->room_for_names)
		vector_push(&merger->profile->facts.notes,
			    "some names stay mangled, being too long for the size of the file; if "
			    "you trust it, set SONDE_TRUST_INPUT=1");
	return name;
}

static uint32_t add_function(struct merger *merger, uint32_t image_id,
			     const struct capture_function *from)
{
	struct profile *profile = merger->profile;
	const struct profile_image *image = &profile->images.items[image_id];
	struct profile_function function = {
		.image = image_id,
		.mangled = from->name && *from->name ? intern(merger, from->name) : NULL,
		.start = from->start,
		.file = intern(merger, from->file),
		.line = from->line,
		.language = image->language ?: intern(merger, from->language),
		.is_runtime = from->is_runtime,
	};
	char *name = NULL;
	if (!function.mangled)
		name = xasprintf("%.*s+0x%" PRIx64, NAME_MAX, image->name, from->start);
	else if (!function.language)
		name = demangle_if_room(merger, function.mangled);
	function.name = name ? intern_and_free(merger, name) : function.mangled;

	uint32_t id = function_index_add(&merger->functions, profile, &function);
	if (!profile->functions.items[id].start)
		profile->functions.items[id].start = function.start;
	return id;
}

static uint32_t add_task(struct merger *merger, struct profile_task task)
{
	struct string_set *strings = &merger->profile->strings;
	const char **texts[] = { &task.comm, &task.process_comm, &task.program, &task.host };
	array_for_each(text, texts)
		**text = intern(merger, **text);
	struct key key = {
		key_pair(task.pid, task.tid),
		key_pair(string_set_add(strings, task.comm), string_set_add(strings, task.host)),
		key_pair(string_set_add(strings, task.process_comm),
			 string_set_add(strings, task.program)),
	};
	return find_or_add_index(&merger->profile->tasks, key_map_put(&merger->tasks, key), task);
}

static uint32_t add_place(struct profile *profile, struct profile_place place)
{
	vector_push(&profile->places, place);
	return profile->places.count - 1;
}

// Adds images, mappings, functions and places. Returns the innermost place of each frame; the
// caller frees that.
static uint32_t *add_code(struct merger *merger, const struct capture *capture)
{
	struct profile *profile = merger->profile;
	AUTO(key_map_free) struct key_map seen = { 0 };
	AUTO_FREE uint32_t *images = xcalloc(capture->images.count, sizeof(*images));
	for (size_t i = 1; i < capture->images.count; i++)
		images[i] = add_image(merger, &capture->images.items[i], &seen);

	vector_for_each(mapping, &capture->mappings) {
		struct capture_mapping kept = *mapping;
		kept.time_ns = profile->facts.totals.duration_ns +
			       capture_trace_time(capture, kept.time_ns);
		kept.image = images[kept.image];
		vector_push(&profile->mappings, kept);
	}

	AUTO_FREE uint32_t *functions = xcalloc(capture->functions.count, sizeof(*functions));
	for (size_t i = 1; i < capture->functions.count; i++) {
		const struct capture_function *function = &capture->functions.items[i];
		functions[i] = add_function(merger, images[function->image], function);
	}

	uint32_t shift = profile->places.count - 1;
	for (size_t i = 1; i < capture->places.count; i++) {
		const struct capture_place *place = &capture->places.items[i];
		const struct capture_frame *frame = &capture->frames.items[place->frame];
		bool is_script = capture->images.items[frame->image].kind == CAPTURE_IMAGE_SCRIPT;
		add_place(profile, (struct profile_place){
					   .function = functions[place->function],
					   .outer = place->outer ? place->outer + shift : 0,
					   .address = is_script ? 0 : frame->address,
					   .file = intern(merger, place->file),
					   .line = place->line,
					   .is_return = frame->is_return,
				   });
	}

	uint32_t *places = xcalloc(capture->frames.count, sizeof(*places));
	for (size_t i = 1; i < capture->frames.count; i++) {
		const struct capture_frame *frame = &capture->frames.items[i];
		places[i] = frame->place + shift;
		if (frame->place)
			continue;
		// The frame has no name: its file or the kernel's symbols could not be read, or the
		// capture was cut short.
		struct capture_function nameless = { .start = frame->address };
		uint32_t function = add_function(merger, images[frame->image], &nameless);
		places[i] =
			add_place(profile, (struct profile_place){ .function = function,
								   .address = frame->address,
								   .is_return = frame->is_return });
	}
	return places;
}

// A sample without any frame gets one, so that its time shows in every view.
static uint32_t add_unknown_stack(struct merger *merger, uint32_t root)
{
	static const char unknown[] = "[unknown]";
	struct profile *profile = merger->profile;
	uint32_t image = add_image(
		merger, &(struct capture_image){ CAPTURE_IMAGE_ANONYMOUS, unknown }, NULL);
	uint32_t function =
		add_function(merger, image, &(struct capture_function){ .name = unknown });
	uint32_t place = add_place(profile, (struct profile_place){ .function = function });
	vector_push(&profile->stacks, (struct profile_stack){ root, place });
	return profile->stacks.count - 1;
}

void merger_add(struct merger *merger, const struct capture *capture, size_t first_entry)
{
	struct profile *profile = merger->profile;
	merger->room_for_names = capture_budget(capture);
	free(merger->places);
	const uint32_t *places = merger->places = add_code(merger, capture);
	uint32_t shift = profile->stacks.count - CAPTURE_ROOT_LIMIT;
	vector_reserve(&profile->stacks, capture->stacks.count + shift);
	for (size_t i = CAPTURE_ROOT_LIMIT; i < capture->stacks.count; i++) {
		struct capture_stack stack = capture->stacks.items[i];
		stack.parent += stack.parent < CAPTURE_ROOT_LIMIT ? 0 : shift;
		vector_push(&profile->stacks,
			    (struct profile_stack){ stack.parent, places[stack.frame] });
	}

	AUTO_FREE uint32_t *tasks = xcalloc(capture->tasks.count, sizeof(*tasks));
	for (size_t i = 1; i < capture->tasks.count; i++)
		tasks[i] = add_task(merger, profile_task_of(capture, i));

	for (size_t i = first_entry; i < profile->entries.count; i++) {
		struct profile_entry *entry = &profile->entries.items[i];
		entry->task = tasks[entry->task];
		if (entry->stack < CAPTURE_ROOT_LIMIT)
			entry->stack = add_unknown_stack(merger, entry->stack);
		else
			entry->stack += shift;
		if (!entry->wait)
			continue;
		struct profile_wait *wait = &profile->waits.items[entry->wait];
		wait->waiter = (struct wait_side){ entry->stack, entry->task };
		wait->waker.stack += wait->waker.stack ? shift : 0;
		wait->waker.task = tasks[wait->waker.task];
	}
	folding_apply(profile, capture, merger->frames, shift, first_entry);
	vector_push(&profile->stack_limits, profile->stacks.count);
}

static void label_images(struct merger *merger)
{
	AUTO(id_map_free) struct id_map names = { 0 };
	AUTO(id_map_free) struct id_map paths = { 0 };
	vector_for_each(image, &merger->profile->images) {
		++*id_map_put(&names, (uintptr_t)intern(merger, image->name));
		++*id_map_put(&paths, (uintptr_t)image->path);
	}
	vector_for_each(image, &merger->profile->images) {
		if (*id_map_put(&names, (uintptr_t)intern(merger, image->name)) == 1)
			continue;
		if (*id_map_put(&paths, (uintptr_t)image->path) == 1)
			image->label = image->path;
		else if (image->build_id.size)
			image->label = intern_and_free(
				merger, xasprintf("%s (%.8s)", image->name,
						  build_id_text(&image->build_id).hex));
		else
			image->label = intern_and_free(
				merger, xasprintf("%s (#%td)", image->name,
						  image - merger->profile->images.items));
	}
}

void merger_finish(struct merger *merger)
{
	label_images(merger);
	functions_qualify(merger->profile);
}

uint32_t *profile_add_names(struct profile *profile, const struct capture *capture,
			    profile_demangler *demangle)
{
	AUTO(merger_deinit) struct merger merger = { profile, demangle, FRAMES_ALL };
	merger_add(&merger, capture, 0);
	merger_finish(&merger);
	return TAKE(merger.places);
}

void merger_deinit(struct merger *merger)
{
	key_map_free(&merger->images);
	function_index_deinit(&merger->functions);
	key_map_free(&merger->tasks);
	free(merger->places);
}
