#include "view/facts/advice.h"

#include "image/image.h"
#include "image/package.h"

#define MIN_PERCENT 5
#define MIN_WAITING_PERCENT 20

static void put_file_remedy(struct buffer *out, const char *path)
{
	AUTO_FREE char *package = package_for_debugging(PACKAGE_LISTS, path);
	const char *or_download = image_may_download() ? "" : " or set DEBUGINFOD_URLS";
	if (package)
		buffer_printf(out, "Install %s%s%s", package,
			      ends_with(package, "-dbgsym") ? " (debug archive)" : "", or_download);
	else if (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/"))
		buffer_printf(out, "Install its debug symbols%s", or_download);
	else
		buffer_puts(out, "Build it with -g and do not strip it");
}

bool advice_put_remedy(struct buffer *out, uint32_t kind, const char *path, bool for_lines)
{
	if (kind == CAPTURE_IMAGE_FILE && path[0] != '[')
		put_file_remedy(out, path);
	else if (!for_lines && kind == CAPTURE_IMAGE_KERNEL)
		buffer_puts(out,
			    "If /proc/kallsyms shows only zeroes, set kernel.kptr_restrict to 0 "
			    "or run as root");
	else if (!for_lines && string_equal(path, "[jit]"))
		buffer_puts(out,
			    "Have the runtime write a perf map or a jitdump file as it compiles "
			    "(DOTNET_PerfMapEnabled=1, erl +JPperf true, php -d "
			    "opcache.jit_debug=32)");
	else
		return false;
	return true;
}

struct hint {
	const char *image; // NULL if there is no hint
	double percent;
	struct buffer remedy;
};

// `unknown` has the unnamed cost of each image. Finds the largest that has a remedy, and zeroes it.
static struct hint next_hint(const struct profile *profile, struct sum *unknown, bool for_lines)
{
	for (;;) {
		size_t worst = 0;
		for (size_t i = 1; i < profile->images.count; i++)
			worst = sum_compare(unknown[i], unknown[worst]) < 0 ? i : worst;
		const struct profile_image *image = &profile->images.items[worst];
		struct hint hint = { image->label, sum_percent(unknown[worst], profile->selected) };
		unknown[worst] = (struct sum){ 0 };
		if (hint.percent < MIN_PERCENT)
			return (struct hint){ 0 };
		if (advice_put_remedy(&hint.remedy, image->kind, image->path, for_lines))
			return hint;
	}
}

static void put_hint(struct buffer *out, const struct screen *screen, struct hint *hint,
		     const char *other_image, bool for_lines)
{
	text_labelled(out, screen, "Hint      ", "%s has no %s in %s%s%s. %s, then record again.",
		      phrase_percent(hint->percent).text, for_lines ? "lines" : "names",
		      hint->image, other_image ? " and " : "", other_image ?: "",
		      buffer_text(&hint->remedy));
}

static bool is_nameless(const struct profile_function *function)
{
	return !function->mangled || starts_with(function->mangled, CAPTURE_UNNAMED_REGION);
}

void advice_put_wakers(struct buffer *out, const struct screen *screen,
		       const struct profile *profile)
{
	if (profile->facts.has_wakes && !profile->facts.shows_wakers &&
	    sum_percent(sum_waiting(profile->selected), profile->selected) >= MIN_WAITING_PERCENT)
		text_labelled(out, screen, "Hint      ",
			      "--wakers --function NAME shows what ended the waits in NAME.");
}

void advice_put(struct buffer *out, const struct screen *screen, const struct profile *profile,
		bool for_lines)
{
	// Names come late in a capture, so a truncated capture lacks them for that reason alone. An
	// import lacks them if the recorded files were missing, and has its own note about that.
	if (profile->facts.damage.count || string_equal(profile->facts.meta.engine, "import"))
		return;
	AUTO_FREE struct sum *unknown = xcalloc(profile->images.count, sizeof(*unknown));
	vector_for_each(entry, &profile->entries) {
		uint32_t place = profile_code_place(profile, entry);
		if (!place)
			continue;
		const struct profile_place *leaf = &profile->places.items[place];
		const struct profile_function *function = &profile->functions.items[leaf->function];
		if (for_lines ? !leaf->file : is_nameless(function))
			sum_add(&unknown[function->image], entry->sum);
	}
	struct hint first = next_hint(profile, unknown, for_lines);
	struct hint second = next_hint(profile, unknown, for_lines);
	bool alike = string_equal(buffer_text(&first.remedy), buffer_text(&second.remedy));
	first.percent += alike ? second.percent : 0;
	if (first.image)
		put_hint(out, screen, &first, alike ? second.image : NULL, for_lines);
	if (second.image && !alike)
		put_hint(out, screen, &second, NULL, for_lines);
	buffer_free(&first.remedy);
	buffer_free(&second.remedy);
}
