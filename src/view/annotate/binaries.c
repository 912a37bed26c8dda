// Finds the binary that an image was recorded from.
#include <fcntl.h>

#include "base/file.h"
#include "base/inputs.h"
#include "view/annotate/trust.h"

static const char remedy[] = "record again, or name a folder with the old one in --search-dirs";

struct wanted {
	uint32_t id;
	const struct profile_image *recorded;
	struct binary_artifact *binary;
};

static bool has_place(struct image *image, const struct profile *profile, uint32_t id)
{
	const struct profile_place *place = &profile->places.items[id];
	const struct profile_function *function = profile_function_at(profile, id);
	uint64_t address = place->address - place->is_return;
	struct location now;
	image_locate(image, address, &now);
	const struct location_level *level = now.levels;
	if (!image_code(image, address).bytes.size)
		return false;
	if (place->file && level->file && place->line != level->line)
		return false;
	// Of two aliases, either may have given the name.
	return !function->mangled || !level->name || now.start == function->start ||
	       string_equal(function->mangled, level->name);
}

// Whether the file has the functions and lines that the capture has, at the same addresses.
static bool has_places(struct image *image, const struct profile *profile, uint32_t id)
{
	for (size_t i = 1; i < profile->places.count; i++) {
		if (!profile->places.items[i].outer &&
		    profile_function_at(profile, i)->image == id && !has_place(image, profile, i))
			return false;
	}
	return true;
}

static struct error *check_without_id(const struct artifacts *artifacts,
				      const struct wanted *wanted, struct image *image,
				      const char *path, uint64_t modified_ns)
{
	const struct profile *profile = artifacts->profile;
	if (artifacts_is_later(artifacts, modified_ns))
		return error_create(ESTALE, remedy,
				    "%s has no build id, and is newer than the recording", path);
	vector_for_each(other, &profile->images) {
		if (other != wanted->recorded && other->path == wanted->recorded->path)
			return error_create(
				ESTALE, "link it with --build-id, and record again",
				"%s has no build id to tell its recorded versions apart", path);
	}
	if (!has_places(image, profile, wanted->id))
		return error_create(ESTALE, remedy,
				    "%s was rebuilt: its code is not where it was recorded", path);
	return NULL;
}

// Takes ownership of `image`, and keeps it if it is the one that was recorded.
static struct error *accept(const struct artifacts *artifacts, const struct wanted *wanted,
			    struct image *image, const char *path, uint64_t modified_ns)
{
	AUTO(image_cleanup) struct image *owned = image;
	const struct build_id *then = &wanted->recorded->build_id, *now = image_build_id(image);
	if (!then->size && now->size)
		return error_create(ESTALE, remedy,
				    "%s was rebuilt, or could not be read while recording", path);
	if (!build_id_equal(then, now))
		return error_create(
			ESTALE, remedy,
			"%s was rebuilt since the recording: its build id is %.12s, not %.12s",
			path, now->size ? build_id_text(now).hex : "missing",
			build_id_text(then).hex);
	if (!then->size)
		TRY(check_without_id(artifacts, wanted, image, path, modified_ns));
	*wanted->binary = (struct binary_artifact){ TAKE(owned), NULL, modified_ns };
	return NULL;
}

static struct error *check_candidate(struct artifacts *artifacts, const struct candidate *candidate,
				     void *context)
{
	const struct wanted *wanted = context;
	AUTO_CLOSE int root_fd = candidate->root ? open(candidate->root, O_PATH | O_CLOEXEC) : -1;
	AUTO(image_cleanup) struct image *image = NULL;
	TRY(image_open(fcntl(candidate->fd, F_DUPFD_CLOEXEC, 0),
		       root_fd < 0 ? candidate->path : wanted->recorded->path, root_fd, &image));
	TRY(trust_check_binary(artifacts, wanted->recorded, candidate, image));
	TRY(accept(artifacts, wanted, TAKE(image), candidate->path, candidate->modified_ns));
	inputs_add(candidate->fd);
	wanted->binary->found = xstrdup(candidate->path);
	wanted->binary->root = candidate->root;
	wanted->binary->owner = candidate->owner;
	return NULL;
}

static struct error *unpack(struct artifacts *artifacts, const struct wanted *wanted)
{
	const char *path = wanted->recorded->path;
	struct span parts[IMAGE_PARTS] = { 0 };
	uint64_t modified_ns = 0;
	for (size_t part = 0; part < IMAGE_PARTS; part++) {
		AUTO_FREE char *name = artifacts_part_name(wanted->recorded, part);
		AUTO(error_cleanup)
		struct error *err =
			artifacts_unpack(artifacts, name, path, &parts[part], &modified_ns);
		if (err && (part == IMAGE_CODE || err->code != ENOENT)) {
			array_for_each(unpacked, parts)
				free((void *)unpacked->data);
			return TAKE(err);
		}
	}
	struct image *image;
	TRY(image_from_parts(parts, path, &image));
	return accept(artifacts, wanted, image, path, modified_ns);
}

static struct error *find_vdso(const struct wanted *wanted)
{
	AUTO(image_cleanup) struct image *image = image_of_vdso();
	if (!image || !wanted->recorded->build_id.size ||
	    !build_id_equal(image_build_id(image), &wanted->recorded->build_id))
		return error_create(ESTALE, "run `sonde archive` where it was recorded",
				    "the vDSO of this kernel is not the one that was recorded");
	*wanted->binary = (struct binary_artifact){ TAKE(image), NULL, UINT64_MAX };
	return NULL;
}

static struct error *find(struct artifacts *artifacts, struct wanted *wanted)
{
	const struct profile_image *recorded = wanted->recorded;
	if (recorded->kind == CAPTURE_IMAGE_KERNEL)
		return error_create(ENOTSUP, NULL,
				    "a capture has no copy of the kernel's code, nor its lines");
	if (recorded->kind == CAPTURE_IMAGE_SCRIPT)
		return error_create(ENOTSUP, NULL, "a capture has no machine code for %s",
				    recorded->language);
	if (recorded->kind != CAPTURE_IMAGE_FILE)
		return error_create(ENOTSUP, NULL,
				    "the code in %s was only in memory, and a capture has no copy",
				    recorded->path);
	struct error *err = unpack(artifacts, wanted);
	if (!err)
		return NULL;
	AUTO_FREE char *alias =
		recorded->build_id.size ? artifacts_build_id_path(&recorded->build_id, "") : NULL;
	if (!string_equal(recorded->path, "[vdso]") || artifacts->search->only_archives)
		return artifacts_search(artifacts, recorded->path, alias, err, check_candidate,
					wanted);
	error_destroy(err);
	return find_vdso(wanted);
}

struct elf_file *artifacts_open_file(const struct binary_artifact *binary)
{
	AUTO_CLOSE int fd = binary->found ? file_open_regular(AT_FDCWD, binary->found, 0) : -1;
	return fd < 0 ? NULL : elf_file_open(fd);
}

const struct binary_artifact *artifacts_binary(struct artifacts *artifacts, uint32_t image)
{
	vector_resize(&artifacts->binaries, artifacts->profile->images.count);
	struct binary_artifact **known = &artifacts->binaries.items[image];
	if (!*known) {
		*known = xcalloc(1, sizeof(**known));
		struct wanted wanted = { image, &artifacts->profile->images.items[image], *known };
		struct error *problem = find(artifacts, &wanted);
		(*known)->problem = problem;
	}
	return *known;
}

void artifacts_start_downloads(struct artifacts *artifacts)
{
	for (uint32_t id = 1; image_may_download() && id < artifacts->profile->images.count; id++) {
		bool is_file = artifacts->profile->images.items[id].kind == CAPTURE_IMAGE_FILE;
		struct image *image = is_file ? artifacts_binary(artifacts, id)->image : NULL;
		if (image)
			image_is_downloading(image);
	}
}
