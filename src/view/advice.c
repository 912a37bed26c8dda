#include "view/advice.h"

#include "image/package.h"

#define LEAST_PERCENT 5
#define MOST_PARAGRAPHS 2

static void put_file_remedy(struct buffer *out, const char *path)
{
	AUTO_FREE char *package = package_for_debugging(PACKAGE_LISTS, path);
	if (package)
		buffer_printf(out, "Install %s%s or set DEBUGINFOD_URLS", package,
			      ends_with(package, "-dbgsym") ? " (from the debug archive)" : "");
	else if (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/"))
		buffer_puts(out, "Install its debug symbols or set DEBUGINFOD_URLS");
	else
		buffer_puts(out, "Build it with -g and do not strip it");
}

// Returns false if there is nothing that the user can do.
static bool put_remedy(struct buffer *out, const struct profile_image *image, bool for_lines)
{
	if (image->kind == CAPTURE_IMAGE_FILE && image->path[0] != '[')
		put_file_remedy(out, image->path);
	else if (!for_lines && image->kind == CAPTURE_IMAGE_KERNEL)
		buffer_puts(out,
			    "If /proc/kallsyms shows only zeroes, set kernel.kptr_restrict to 0 "
			    "or run as root");
	else if (!for_lines && string_equal(image->path, "[jit]"))
		buffer_puts(out, "Have the runtime write a perf map (node --perf-basic-prof, java "
				 "-XX:+DumpPerfMapAtExit, DOTNET_PerfMapEnabled=1)");
	else
		return false;
	buffer_puts(out, ", then record again.");
	return true;
}

void advice_put(struct buffer *out, const struct screen *screen, const struct profile *profile,
		bool for_lines)
{
	// Names come late in a capture, so one that stops early lacks them for that reason alone.
	if (profile->facts.damage.count)
		return;
	AUTO_FREE struct sum *unknown = xcalloc(profile->images.count, sizeof(*unknown));
	vector_for_each(entry, &profile->entries) {
		const struct profile_place *leaf = profile_leaf(profile, entry->stack);
		const struct profile_function *function = &profile->functions.items[leaf->function];
		if (for_lines ? !leaf->file : !function->mangled)
			sum_add(&unknown[function->image], entry->sum);
	}
	for (size_t written = 0; written < MOST_PARAGRAPHS;) {
		size_t worst = 0;
		for (size_t i = 1; i < profile->images.count; i++)
			worst = sum_compare(unknown[i], unknown[worst]) < 0 ? i : worst;
		double percent = sum_percent(unknown[worst], profile->selected);
		if (percent < LEAST_PERCENT)
			return;
		unknown[worst] = (struct sum){ 0 };

		const struct profile_image *image = &profile->images.items[worst];
		AUTO_BUFFER struct buffer text = { 0 };
		buffer_printf(&text, "%s is in code of %s that has no %s. ",
			      phrase_percent(percent).text, image->label,
			      for_lines ? "line numbers" : "names");
		if (put_remedy(&text, image, for_lines)) {
			text_paragraph(out, screen, "Hint      ", STYLE_BOLD, buffer_text(&text));
			written++;
		}
	}
}
