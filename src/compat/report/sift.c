// Files each entry of a profile as its slice's setup says, and keeps those that are asked for.
#include "compat/report/selection.h"

#define NO_VMLINUX "/no-vmlinux"
#define KALLSYMS "kallsyms"
// The kernel cuts the name of a process to this length.
#define LONGEST_COMM 15

enum verdict {
	UNJUDGED,
	REFUSED,
	WANTED,
};

struct sieve {
	const struct selection *selection;
	struct profile *profile;
	uint32_t pooled; // the function that stands for the whole kernel; 0 until it is needed
	struct string_map comms; // the image that a process of that name would be running
	VECTOR(uint8_t) symbols; // verdicts, by function

	// Of the slice at hand.
	const struct op_setup *setup;
	struct term only; // its image filter
	struct key_map binaries; // verdicts, by program and image
};

static void sieve_deinit(struct sieve *sieve)
{
	string_map_free(&sieve->comms);
	vector_free(&sieve->symbols);
}

static bool pools_kernel(const struct op_setup *setup)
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

static uint32_t pooled_function(struct sieve *sieve)
{
	struct profile *profile = sieve->profile;
	if (sieve->pooled)
		return sieve->pooled;
	const char *path = string_set_intern(&profile->strings, NO_VMLINUX);
	vector_push(&profile->images,
		    (struct profile_image){ CAPTURE_IMAGE_KERNEL, path, path + 1, path + 1 });
	vector_push(&profile->functions,
		    (struct profile_function){ profile->images.count - 1, path });
	return sieve->pooled = profile->functions.count - 1;
}

// Makes one frame of each stack's run of kernel frames, with the innermost address.
static void pool_kernel(struct sieve *sieve, uint32_t first, uint32_t limit)
{
	struct profile *profile = sieve->profile;
	for (uint32_t id = first; id < limit; id++) {
		struct profile_stack *stack = &profile->stacks.items[id];
		uint32_t image = profile_function_at(profile, stack->place)->image;
		if (profile->images.items[image].kind != CAPTURE_IMAGE_KERNEL)
			continue;
		struct profile_place *place = &profile->places.items[stack->place];
		*place =
			(struct profile_place){ pooled_function(sieve), .address = place->address };
		if (profile_leaf(profile, stack->parent)->function == sieve->pooled)
			stack->parent = profile->stacks.items[stack->parent].parent;
	}
}

static void index_comms(struct sieve *sieve)
{
	struct profile *profile = sieve->profile;
	for (size_t i = 1; i < profile->images.count; i++) {
		if (profile->images.items[i].kind != CAPTURE_IMAGE_FILE)
			continue;
		AUTO_FREE char *comm = xstrndup(profile->images.items[i].name, LONGEST_COMM);
		*string_map_put(&sieve->comms, string_set_intern(&profile->strings, comm)) = i;
	}
}

// Kernel threads have no program, and older captures do not name it.
static const char *program_of(const struct sieve *sieve, const struct profile_task *task,
			      const struct profile_image *image)
{
	if (task->program)
		return task->program;
	const uint32_t *namesake = string_map_get(&sieve->comms, task->process_comm);
	if (namesake)
		return sieve->profile->images.items[*namesake].path;
	return image->kind == CAPTURE_IMAGE_KERNEL ? image->path : task->process_comm;
}

static bool is_filed_under_program(const struct op_setup *setup, const struct profile_image *image)
{
	if (image->kind == CAPTURE_IMAGE_KERNEL)
		return setup->separate & OP_SEPARATE_KERNEL;
	// Code that is in no file belongs to its process.
	return image->path[0] == '[' || setup->separate & (OP_SEPARATE_LIB | OP_SEPARATE_KERNEL);
}

const char *filing_app(const struct filing *filing, const struct profile_image *image)
{
	return is_filed_under_program(filing->setup, image) ? filing->program : image->path;
}

static bool matches_either(const struct term *term, const char *one, const char *other)
{
	return term_matches(term, one) || term_matches(term, other);
}

static bool passes(const struct term *term, const char *one, const char *other)
{
	return !term->count || matches_either(term, one, other);
}

static bool wants_binaries(const struct sieve *sieve, struct filing filing, const char *image)
{
	const struct term *terms = sieve->selection->specification->terms;
	const char *owner = filing.program;
	if (sieve->selection->options->excludes_dependent) {
		if (!string_equal(filing.app, image))
			return false;
		owner = image;
	}
	return passes(&sieve->only, filing.app, image) && passes(&terms[TAG_BARE], owner, image) &&
	       passes(&terms[TAG_IMAGE], owner, filing.app) &&
	       passes(&terms[TAG_LIB_IMAGE], image, image) &&
	       !matches_either(&terms[TAG_IMAGE_EXCLUDE], filing.program, image) &&
	       !term_matches(&terms[TAG_LIB_IMAGE_EXCLUDE], image);
}

// `id` tells the image from others.
static bool chooses(struct sieve *sieve, const struct profile_task *task, uint32_t cpu, uint32_t id,
		    const struct profile_image *image, struct filing *ret)
{
	const struct term *terms = sieve->selection->specification->terms;
	if (!term_allows(&terms[TAG_CPU], cpu) || !term_allows(&terms[TAG_TID], task->tid) ||
	    !term_allows(&terms[TAG_TGID], task->pid))
		return false;
	ret->setup = sieve->setup;
	ret->program = program_of(sieve, task, image);
	ret->app = filing_app(ret, image);
	uint32_t *verdict =
		key_map_put(&sieve->binaries, (struct key){ (uintptr_t)ret->program, id });
	if (*verdict == UNJUDGED)
		*verdict = wants_binaries(sieve, *ret, image->path) ? WANTED : REFUSED;
	return *verdict == WANTED;
}

static bool is_specified(struct sieve *sieve, const struct profile_entry *entry, struct filing *ret)
{
	const struct profile *profile = sieve->profile;
	uint32_t id =
		profile_function_at(profile, profile->stacks.items[entry->stack].place)->image;
	return chooses(sieve, &profile->tasks.items[entry->task], entry->cpu, id,
		       &profile->images.items[id], ret);
}

static bool wants_symbol(struct sieve *sieve, const struct profile_entry *entry)
{
	const struct selection_options *options = sieve->selection->options;
	const struct profile *profile = sieve->profile;
	if (options->keeps_all_symbols || !(options->included.count + options->excluded.count))
		return true;
	uint32_t function =
		profile_real_function(profile, profile->stacks.items[entry->stack].place);
	vector_resize(&sieve->symbols, profile->functions.count);
	uint8_t *verdict = &sieve->symbols.items[function];
	if (*verdict == UNJUDGED)
		*verdict = selection_wants(options, profile, function) ? WANTED : REFUSED;
	return *verdict == WANTED;
}

static void enter_slice(struct sieve *sieve, const struct op_setup *setup, size_t number)
{
	const uint32_t *limits = sieve->profile->stack_limits.items;
	sieve->setup = setup;
	term_add_list(&sieve->only, setup->images ?: "");
	if (pools_kernel(setup))
		pool_kernel(sieve, number ? limits[number - 1] : CAPTURE_ROOT_LIMIT,
			    limits[number]);
	else
		name_kernel(sieve->profile, setup->vmlinux ?: KALLSYMS);
}

static void leave_slice(struct sieve *sieve)
{
	term_free(&sieve->only);
	key_map_free(&sieve->binaries);
}

struct sieve *sieve_create(const struct selection *selection, const struct op_setup *setup)
{
	struct sieve *sieve = xmalloc(sizeof(*sieve));
	*sieve = (struct sieve){ selection, selection->events.items[0].profile, .setup = setup };
	index_comms(sieve);
	term_add_list(&sieve->only, setup->images ?: "");
	return sieve;
}

void sieve_destroy(struct sieve *sieve)
{
	leave_slice(sieve);
	sieve_deinit(sieve);
	free(sieve);
}

bool sieve_passes(struct sieve *sieve, const struct capture *capture,
		  const struct capture_sample *sample)
{
	uint32_t id = capture->frames.items[capture->stacks.items[sample->stack].frame].image;
	const struct capture_image *recorded = &capture->images.items[id];
	struct profile_image image = id ? (struct profile_image){ recorded->kind, recorded->path } :
					  sieve->profile->images.items[0];
	if (image.kind == CAPTURE_IMAGE_KERNEL && pools_kernel(sieve->setup))
		image.path = NO_VMLINUX;
	else if (image.kind == CAPTURE_IMAGE_KERNEL && image.path[0] == '[')
		image.path = sieve->setup->vmlinux ?: KALLSYMS;
	struct filing filing;
	struct profile_task task = profile_task_of(capture, sample->task);
	return chooses(sieve, &task, sample->cpu, id, &image, &filing);
}

bool selection_sift(struct selection *selection, struct selected_event *event)
{
	struct profile *profile = event->profile;
	AUTO(sieve_deinit) struct sieve sieve = { selection, profile };
	index_comms(&sieve);
	profile->selected = (struct sum){ 0 };
	bool is_matched = false;
	size_t next = 0;
	for (size_t i = 0; i < event->slices.count; i++) {
		enter_slice(&sieve, &selection->slices.items[event->slices.items[i]].setup, i);
		for (; next < profile->entries.count &&
		       profile->entries.items[next].stack < profile->stack_limits.items[i];
		     next++) {
			struct profile_entry entry = profile->entries.items[next];
			struct filing filing;
			entry.sum = sum_running(entry.sum);
			if (!entry.sum.samples || !is_specified(&sieve, &entry, &filing))
				continue;
			is_matched = true;
			if (!wants_symbol(&sieve, &entry))
				continue;
			sum_add(&profile->selected, entry.sum);
			profile->entries.items[event->filings.count] = entry;
			vector_push(&event->filings, filing);
		}
		leave_slice(&sieve);
	}
	profile->entries.count = event->filings.count;
	return is_matched;
}
