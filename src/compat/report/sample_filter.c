#include "compat/report/sample_filter.h"

#include "profile/languages.h"

#define NO_VMLINUX "/no-vmlinux"
#define KALLSYMS "kallsyms"
// The kernel cuts the name of a process to this length.
#define LONGEST_COMM 15

enum cached_answer {
	NOT_CACHED,
	UNWANTED,
	WANTED,
};

struct sample_filter {
	const struct selection *selection;
	struct profile *profile;
	uint32_t merged_kernel; // the function that stands for the whole kernel; 0 until it is
				// needed
	struct string_map comms; // the image that a process of that name would be running
	VECTOR(uint8_t) symbols; // cached answers, by function

	// For the current slice.
	const struct op_setup *setup;
	struct term only; // its --image list
	struct key_map binaries; // cached answers, by program and image
};

static void filter_clear(struct sample_filter *filter)
{
	string_map_free(&filter->comms);
	vector_free(&filter->symbols);
}

static bool merges_kernel(const struct op_setup *setup)
{
	return setup->vmlinux && string_equal(setup->vmlinux, "none");
}

static void name_kernel(struct profile *profile, const char *path)
{
	vector_for_each(image, &profile->images) {
		if (image->kind != CAPTURE_IMAGE_KERNEL || image->path[0] != '[')
			continue;
		image->path = string_set_intern(&profile->strings, path);
		image->label = image->name = base_name(image->path);
	}
}

static uint32_t merged_kernel_function(struct sample_filter *filter)
{
	struct profile *profile = filter->profile;
	if (filter->merged_kernel)
		return filter->merged_kernel;
	const char *path = string_set_intern(&profile->strings, NO_VMLINUX);
	vector_push(&profile->images,
		    (struct profile_image){ CAPTURE_IMAGE_KERNEL, path, path + 1, path + 1 });
	vector_push(&profile->functions,
		    (struct profile_function){ profile->images.count - 1, path });
	return filter->merged_kernel = profile->functions.count - 1;
}

// For --no-vmlinux: merges each stack's consecutive kernel frames into one, with the innermost
// address.
static void merge_kernel_frames(struct sample_filter *filter, uint32_t first, uint32_t limit)
{
	struct profile *profile = filter->profile;
	for (uint32_t id = first; id < limit; id++) {
		struct profile_stack *stack = &profile->stacks.items[id];
		uint32_t image = profile_function_at(profile, stack->place)->image;
		if (profile->images.items[image].kind != CAPTURE_IMAGE_KERNEL)
			continue;
		struct profile_place *place = &profile->places.items[stack->place];
		*place = (struct profile_place){ merged_kernel_function(filter),
						 .address = place->address };
		if (profile_leaf(profile, stack->parent)->function == filter->merged_kernel)
			stack->parent = profile->stacks.items[stack->parent].parent;
	}
}

static void index_comms(struct sample_filter *filter)
{
	struct profile *profile = filter->profile;
	for (size_t i = 1; i < profile->images.count; i++) {
		if (profile->images.items[i].kind != CAPTURE_IMAGE_FILE)
			continue;
		AUTO_FREE char *comm = xstrndup(profile->images.items[i].name, LONGEST_COMM);
		*string_map_put(&filter->comms, string_set_intern(&profile->strings, comm)) = i;
	}
}

// Kernel threads have no program, and older captures do not name it.
static const char *program_of(const struct sample_filter *filter, const struct profile_task *task,
			      const struct profile_image *image)
{
	if (task->program)
		return task->program;
	const uint32_t *same_name = string_map_get(&filter->comms, task->process_comm);
	if (same_name)
		return filter->profile->images.items[*same_name].path;
	return image->kind == CAPTURE_IMAGE_KERNEL ? image->path : task->process_comm;
}

static bool is_listed_under_program(const struct op_setup *setup, const struct profile_image *image)
{
	if (image->kind == CAPTURE_IMAGE_KERNEL)
		return setup->separate & OP_SEPARATE_KERNEL;
	// Code that is in no file belongs to its process.
	return image->path[0] == '[' || setup->separate & (OP_SEPARATE_LIB | OP_SEPARATE_KERNEL);
}

const char *attribution_app(const struct attribution *attribution,
			    const struct profile_image *image)
{
	return is_listed_under_program(attribution->setup, image) ? attribution->program :
								    image->path;
}

static bool matches_either(const struct term *term, const char *one, const char *other)
{
	return term_matches(term, one) || term_matches(term, other);
}

static bool passes(const struct term *term, const char *one, const char *other)
{
	return !term->count || matches_either(term, one, other);
}

static bool wants_binaries(const struct sample_filter *filter, struct attribution attribution,
			   const char *image)
{
	const struct term *terms = filter->selection->specification->terms;
	const char *owner = attribution.program;
	if (filter->selection->options->excludes_dependent) {
		if (!string_equal(attribution.app, image))
			return false;
		owner = image;
	}
	return passes(&filter->only, attribution.app, image) &&
	       passes(&terms[TAG_BARE], owner, image) &&
	       passes(&terms[TAG_IMAGE], owner, attribution.app) &&
	       passes(&terms[TAG_LIB_IMAGE], image, image) &&
	       !matches_either(&terms[TAG_IMAGE_EXCLUDE], attribution.program, image) &&
	       !term_matches(&terms[TAG_LIB_IMAGE_EXCLUDE], image);
}

// `id` identifies the image in the cache.
static bool selects(struct sample_filter *filter, const struct profile_task *task, uint32_t cpu,
		    uint32_t id, const struct profile_image *image, struct attribution *ret)
{
	const struct term *terms = filter->selection->specification->terms;
	if (!term_allows(&terms[TAG_CPU], cpu) || !term_allows(&terms[TAG_TID], task->tid) ||
	    !term_allows(&terms[TAG_TGID], task->pid))
		return false;
	ret->setup = filter->setup;
	ret->program = program_of(filter, task, image);
	ret->app = attribution_app(ret, image);
	uint32_t *answer =
		key_map_put(&filter->binaries, (struct key){ (uintptr_t)ret->program, id });
	if (*answer == NOT_CACHED)
		*answer = wants_binaries(filter, *ret, image->path) ? WANTED : UNWANTED;
	return *answer == WANTED;
}

static bool is_specified(struct sample_filter *filter, const struct profile_entry *entry,
			 struct attribution *ret)
{
	const struct profile *profile = filter->profile;
	uint32_t id =
		profile_function_at(profile, profile->stacks.items[entry->stack].place)->image;
	return selects(filter, &profile->tasks.items[entry->task], entry->cpu, id,
		       &profile->images.items[id], ret);
}

static bool wants_symbol(struct sample_filter *filter, const struct profile_entry *entry)
{
	const struct selection_options *options = filter->selection->options;
	const struct profile *profile = filter->profile;
	if (options->keeps_all_symbols || !(options->included.count + options->excluded.count))
		return true;
	uint32_t function =
		profile_real_function(profile, profile->stacks.items[entry->stack].place);
	uint8_t *answer = vector_slot(&filter->symbols, function);
	if (*answer == NOT_CACHED)
		*answer = selection_wants(options, profile, function) ? WANTED : UNWANTED;
	return *answer == WANTED;
}

static void enter_slice(struct sample_filter *filter, const struct op_setup *setup, size_t number)
{
	const uint32_t *limits = filter->profile->stack_limits.items;
	filter->setup = setup;
	term_add_list(&filter->only, setup->images ?: "");
	if (merges_kernel(setup))
		merge_kernel_frames(filter, number ? limits[number - 1] : CAPTURE_ROOT_LIMIT,
				    limits[number]);
	else
		name_kernel(filter->profile, setup->vmlinux ?: KALLSYMS);
}

static void leave_slice(struct sample_filter *filter)
{
	term_free(&filter->only);
	key_map_free(&filter->binaries);
}

struct sample_filter *sample_filter_create(const struct selection *selection,
					   const struct op_setup *setup)
{
	struct sample_filter *filter = xmalloc(sizeof(*filter));
	*filter = (struct sample_filter){ selection, selection->events.items[0].profile,
					  .setup = setup };
	index_comms(filter);
	term_add_list(&filter->only, setup->images ?: "");
	return filter;
}

void sample_filter_destroy(struct sample_filter *filter)
{
	leave_slice(filter);
	filter_clear(filter);
	free(filter);
}

// The image of a stack's innermost frame, as FRAMES_MACHINE has it.
static uint32_t running_image(const struct capture *capture, uint32_t stack)
{
	for (;; stack = capture->stacks.items[stack].parent) {
		uint32_t id = capture->frames.items[capture->stacks.items[stack].frame].image;
		if (!language_find(capture->images.items[id].language)->is_interpreted)
			return id;
	}
}

bool sample_filter_passes(struct sample_filter *filter, const struct capture *capture,
			  const struct capture_sample *sample)
{
	uint32_t id = running_image(capture, sample->stack);
	const struct capture_image *recorded = &capture->images.items[id];
	struct profile_image image = id ? (struct profile_image){ recorded->kind, recorded->path } :
					  filter->profile->images.items[0];
	if (image.kind == CAPTURE_IMAGE_KERNEL && merges_kernel(filter->setup))
		image.path = NO_VMLINUX;
	else if (image.kind == CAPTURE_IMAGE_KERNEL && image.path[0] == '[')
		image.path = filter->setup->vmlinux ?: KALLSYMS;
	struct attribution attribution;
	struct profile_task task = profile_task_of(capture, sample->task);
	return selects(filter, &task, sample->cpu, id, &image, &attribution);
}

bool selection_filter_event(struct selection *selection, struct selected_event *event)
{
	struct profile *profile = event->profile;
	AUTO(filter_clear) struct sample_filter filter = { selection, profile };
	index_comms(&filter);
	profile->selected = (struct sum){ 0 };
	bool is_matched = false;
	size_t next = 0;
	for (size_t i = 0; i < event->slices.count; i++) {
		enter_slice(&filter, &selection->slices.items[event->slices.items[i]].setup, i);
		for (; next < profile->entries.count &&
		       profile->entries.items[next].stack < profile->stack_limits.items[i];
		     next++) {
			struct profile_entry entry = profile->entries.items[next];
			struct attribution attribution;
			entry.sum = sum_running(entry.sum);
			if (!entry.sum.samples || !is_specified(&filter, &entry, &attribution))
				continue;
			is_matched = true;
			if (!wants_symbol(&filter, &entry))
				continue;
			sum_add(&profile->selected, entry.sum);
			profile->entries.items[event->attributions.count] = entry;
			vector_push(&event->attributions, attribution);
		}
		leave_slice(&filter);
	}
	profile->entries.count = event->attributions.count;
	return is_matched;
}
