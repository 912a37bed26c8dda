#include "profile/waits.h"

#include "profile/languages.h"

const struct waker_words waker_words[] = {
	[CAPTURE_WAKER_UNKNOWN] = { "unknown", "[unknown waker]" },
	[CAPTURE_WAKER_THREAD] = { "thread", "[unknown waker]" }, // if its stack or id is missing
	[CAPTURE_WAKER_OUTSIDER] = { "outsider", "[outside the scope]" },
	[CAPTURE_WAKER_TIMER] = { "timer", "[timer]" },
	[CAPTURE_WAKER_INTERRUPT] = { "interrupt", "[interrupt]" },
	[CAPTURE_WAKER_EXIT] = { "exit", "[exit]" },
	[CAPTURE_WAKER_KERNEL_THREAD] = { "kernel_thread", "[kernel thread]" },
	[WAKER_NONE_YET] = { "none", "[still waiting]" },
};

// Self goes to the innermost function of the highest rank in a stack.
enum code_rank {
	RANK_KERNEL,
	RANK_STANDARD_LIBRARY,
	RANK_LANGUAGE_LIBRARY, // the standard library of a script's language, or of Go
	RANK_OWN
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; text && *prefixes; prefixes++) {
		if (starts_with(text, *prefixes))
			return true;
	}
	return false;
}

// Standard libraries are also linked statically and inlined, so names and source files count too.
static enum code_rank rank_of(const struct profile *profile,
			      const struct profile_function *function)
{
	static const char *const images[] = { "libc.so",   "libc-2.", "libpthread", "ld-linux",
					      "ld-musl",   "libc++",  "libstdc++",  "libgomp.so",
					      "libgcc_s.", "[vdso]",  NULL };
	static const char *const files[] = { "/usr/include/", "/rustc/", NULL };
	static const char *const names[] = { "__",     "_start", "pthread_", "futex_", "std::",
					     "<std::", "core::", "runtime.", "sync.",  NULL };
	const struct profile_image *image = &profile->images.items[function->image];
	if (image->kind == CAPTURE_IMAGE_KERNEL)
		return RANK_KERNEL;
	if (function->language && !function->is_runtime)
		return language_is_library(language_find(function->language), function->name,
					   function->file) ?
			       RANK_LANGUAGE_LIBRARY :
			       RANK_OWN;
	bool is_standard = function->is_runtime || starts_with_any(image->name, images) ||
			   starts_with_any(function->file, files) ||
			   starts_with_any(function->name, names);
	return is_standard ? RANK_STANDARD_LIBRARY : RANK_OWN;
}

bool waits_is_system_code(const struct profile *profile, const struct profile_function *function)
{
	return rank_of(profile, function) != RANK_OWN;
}

struct ranked_self {
	struct self_place self;
	enum code_rank rank;
};

// By stack: where its Self goes if no function without a language ranks above `highest`. The caller
// frees the array.
static struct ranked_self *find_self(const struct profile *profile, enum code_rank highest)
{
	AUTO_FREE uint8_t *ranks = xcalloc(profile->functions.count, sizeof(*ranks));
	for (size_t i = 1; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		ranks[i] = MIN(rank_of(profile, function), function->language ? RANK_OWN : highest);
	}

	AUTO_FREE struct ranked_self *places = xcalloc(profile->places.count, sizeof(*places));
	for (uint32_t i = 1; i < profile->places.count; i++) {
		const struct profile_place *place = &profile->places.items[i];
		places[i] = places[place->outer];
		if (ranks[place->function] >= places[i].rank)
			places[i] = (struct ranked_self){ { i }, ranks[place->function] };
		places[i].self.innermost = i;
	}

	struct ranked_self *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));
	for (size_t i = CAPTURE_ROOT_LIMIT; i < profile->stacks.count; i++) {
		struct ranked_self own = places[profile->stacks.items[i].place];
		struct ranked_self outer = stacks[profile->stacks.items[i].parent];
		stacks[i] = own.rank >= outer.rank ? own : outer;
	}
	return stacks;
}

void waits_find_self(struct profile *profile)
{
	if (profile->waits.count == 1)
		return;
	AUTO_FREE struct ranked_self *of_waiter = find_self(profile, RANK_STANDARD_LIBRARY);
	AUTO_FREE struct ranked_self *of_waker =
		profile->facts.keeps_wakers ? find_self(profile, RANK_OWN) : NULL;
	vector_for_each(wait, &profile->waits) {
		wait->waiter.self = of_waiter[wait->waiter.stack].self;
		if (of_waker)
			wait->waker.self = of_waker[wait->waker.stack].self;
	}
}

static struct profile_entry on_side(const struct profile *profile, struct profile_entry entry,
				    bool is_waker)
{
	entry.is_waker = is_waker;
	entry.stack = profile_wait_side(profile, &entry)->stack;
	entry.task = profile_wait_side(profile, &entry)->task;
	return entry;
}

void waits_show_wakers(struct profile *profile)
{
	vector_for_each(entry, &profile->entries)
		*entry = on_side(profile, *entry, true);
	profile->facts.shows_wakers = true;
}

void waits_list_both_sides(struct profile *profile)
{
	for (size_t i = 0, count = profile->entries.count; i < count; i++) {
		struct profile_entry entry = profile->entries.items[i];
		if (!profile_has_waker(profile, &entry))
			continue;
		profile->entries.items[i] = on_side(profile, entry, false);
		vector_push(&profile->entries, on_side(profile, entry, true));
	}
}
