#include "view/annotate/trust.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/input_budget.h"
#include "base/path.h"
#include "view/annotate/scripts.h"

// How far two readings of the time of boot may differ.
#define BOOT_TOLERANCE_NS NS_PER_S

static const char trust[] = "if you trust the capture, set SONDE_TRUST_INPUT=1";
static const char name_folder[] = "if it is a source, name its folder with --search-dirs";

// Whether a file is within a folder, after resolving ".." and links.
static bool is_within(const char *given_path, const char *given_folder)
{
	AUTO_FREE char *folder = realpath(given_folder, NULL);
	AUTO_FREE char *path = folder ? realpath(given_path, NULL) : NULL;
	return path && starts_with(path, folder) && (!folder[1] || path[strlen(folder)] == '/');
}

// Whether it is within the folder that led to it, which the user named.
static bool is_in_given_folder(const struct candidate *candidate)
{
	return candidate->folder && is_within(candidate->path, candidate->folder);
}

struct error *trust_check_binary(const struct artifacts *artifacts,
				 const struct profile_image *recorded,
				 const struct candidate *candidate, const struct image *image)
{
	const struct artifact_search *search = artifacts->search;
	if (recorded->build_id.size || image_build_id(image)->size)
		return NULL;
	if (!search->is_for_sharing || input_is_trusted() || is_in_given_folder(candidate))
		return NULL;
	vector_for_each(path, &search->given_binaries) {
		if (string_equal(*path, candidate->path))
			return NULL;
	}
	if (!recorded->checksum)
		return error_create(EPERM, "if it is, name its folder with --search-dirs",
				    "%s has no build id to prove that it is the recorded binary",
				    candidate->path);
	if (recorded->checksum != image_checksum(image))
		return error_create(
			EPERM, "record again, or name a folder with the old one in --search-dirs",
			"%s has changed since the recording", candidate->path);
	return NULL;
}

static struct key key_of(uint32_t image, const char *path)
{
	return (struct key){ image, (uintptr_t)path };
}

void artifacts_locate(struct artifacts *artifacts, uint32_t image, uint64_t address,
		      struct location *ret)
{
	image_locate(artifacts_binary(artifacts, image)->image, address, ret);
	struct string_set *strings = &artifacts->profile->strings;
	for (size_t i = 0; i < ret->depth; i++) {
		const char *path = string_set_intern(strings, ret->levels[i].file);
		*key_map_put(&artifacts->named_sources, key_of(image, path)) = true;
	}
}

// Whether the binary's debug information names this source. It is checked at one of the addresses
// for which the capture names the source.
static bool binary_names(struct artifacts *artifacts, const struct source_artifact *source)
{
	const struct profile *profile = artifacts->profile;
	for (size_t *id = &artifacts->places_indexed; *id < profile->places.count; ++*id) {
		uint32_t *first = key_map_put(&artifacts->first_places,
					      key_of(profile_function_at(profile, *id)->image,
						     profile->places.items[*id].file));
		*first = *first ?: *id;
	}
	struct key key = key_of(source->image, source->path);
	const uint32_t *id = key_map_get(&artifacts->first_places, key);
	if (id && !key_map_get(&artifacts->named_sources, key)) {
		const struct profile_place *place = &profile->places.items[*id];
		struct location location;
		artifacts_locate(artifacts, source->image, place->address - place->is_return,
				 &location);
	}
	return key_map_get(&artifacts->named_sources, key);
}

// Whether every user can read it, and reach it.
static bool is_public(const char *given)
{
	AUTO_FREE char *path = realpath(given, NULL);
	struct stat st;
	for (mode_t needed = S_IROTH; path && *path; needed = S_IXOTH) {
		if (stat(path, &st) < 0 || !(st.st_mode & needed))
			return false;
		*strrchr(path, '/') = '\0';
	}
	return path;
}

// Goes by the extension of the file itself, and not of a link to it.
static bool is_source_code(const char *given)
{
	static const char extensions[] =
		" c h i cc cp cpp cxx c++ hh hpp hxx h++ inc inl ipp tcc tpp def cppm ixx cu cuh m mm"
		" s asm rs go zig d di nim swift f for f77 f90 f95 f03 f08 adb ads pas pp ml mli hs"
		" cr odin v vala jl pyx pxd y yy l ll rl re gperf ";
	AUTO_FREE char *path = realpath(given, NULL);
	const char *dot = path ? strrchr(base_name(path), '.') : NULL;
	if (!dot) // as the headers of the C++ library have none
		return path && strstr(path, "/include/c++/");
	AUTO_FREE char *word = xasprintf(" %s ", dot + 1);
	return !strchr(dot, ' ') && strcasestr(extensions, word);
}

// Goes by the extension of the file itself, or by its #! line.
static bool is_script(const struct language *language, const struct candidate *candidate)
{
	AUTO_FREE char *path = realpath(candidate->path, NULL);
	for (const char *const *end = language->extensions; path && end && *end; end++) {
		if (ends_with(path, *end))
			return true;
	}
	char line[128] = "";
	if (!language->interpreter || pread(candidate->fd, line, sizeof(line) - 1, 0) < 0)
		return false;
	*strchrnul(line, '\n') = '\0';
	return starts_with(line, "#!") && strstr(line, language->interpreter);
}

// Whether each capture is in a file of a trusted user, and was made on this machine since it
// booted. Its two clocks then differ by the time of that boot, which a stranger does not know.
static bool was_recorded_here(const struct artifacts *artifacts)
{
	vector_for_each(archive, &artifacts->search->archives) {
		struct stat st;
		if (fstat(archive->fd, &st) < 0 || !path_trusts_user(st.st_uid))
			return false;
	}
	uint64_t boot_ns = clock_ns(CLOCK_REALTIME) - now_ns();
	vector_for_each(capture, &artifacts->profile->facts.captures) {
		uint64_t then_ns = capture->meta.realtime_ns - capture->meta.monotonic_ns;
		if (MAX(boot_ns, then_ns) - MIN(boot_ns, then_ns) > BOOT_TOLERANCE_NS)
			return false;
	}
	return true;
}

static struct error *check_script(const struct artifacts *artifacts,
				  const struct language *language,
				  const struct candidate *candidate)
{
	if (!is_script(language, candidate))
		return error_create(EPERM, trust,
				    "%s is not used, since it does not look like a script",
				    candidate->path);
	if (!artifacts->search->is_for_sharing)
		return NULL;
	vector_for_each(folder, &artifacts->search->search_dirs) {
		if (is_within(candidate->path, *folder))
			return NULL;
	}
	if (!was_recorded_here(artifacts))
		return error_create(EPERM, name_folder,
				    "%s is not used, since the capture may come from elsewhere",
				    candidate->path);
	// The program chose the paths of its scripts, and it may have been another user's.
	if (!is_public(candidate->path) && !is_within(candidate->path, "."))
		return error_create(
			EPERM, name_folder,
			"%s is not used, since it is private and outside the current folder",
			candidate->path);
	return NULL;
}

struct error *trust_check_source(struct artifacts *artifacts, const struct source_artifact *source,
				 const struct candidate *candidate)
{
	if (input_is_trusted())
		return NULL;
	const struct language *language = script_language(artifacts, source->image);
	if (language)
		return check_script(artifacts, language, candidate);
	if (!artifacts->search->is_for_sharing && is_source_code(candidate->path))
		return NULL;
	const struct binary_artifact *binary = artifacts_binary(artifacts, source->image);
	const char *name = artifacts->profile->images.items[source->image].name;
	if (!binary->image)
		return error_create(EPERM, trust,
				    "%s is not used, since %s is needed to confirm its sources",
				    candidate->path, name);
	if (!binary_names(artifacts, source))
		return error_create(
			EPERM, trust,
			"%s is not used, since the debug information of %s does not name it",
			candidate->path, name);
	// Whoever built a binary chose the paths in it, so its origin must be trusted too.
	if (!binary->found && !is_in_given_folder(candidate))
		return error_create(EPERM, name_folder,
				    "%s is not used, since only a binary from an archive names it",
				    candidate->path);
	if (binary->found && !path_trusts_user(binary->owner) &&
	    candidate->owner != binary->owner && !is_public(candidate->path) &&
	    !is_in_given_folder(candidate))
		return error_create(
			EPERM, name_folder,
			"%s is not used, since it is private, and %s belongs to user %u",
			candidate->path, name, binary->owner);
	return NULL;
}
