#include "view/annotate/artifacts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

void artifacts_deinit(struct artifacts *artifacts)
{
	vector_for_each(binary, &artifacts->binaries) {
		if (!*binary)
			continue;
		image_destroy((*binary)->image);
		error_destroy((*binary)->problem);
		free((*binary)->found);
		free(*binary);
	}
	vector_for_each(source, &artifacts->sources) {
		source_text_deinit(&(*source)->text);
		error_destroy((*source)->problem);
		free((*source)->found);
		free(*source);
	}
	vector_free(&artifacts->binaries);
	vector_free(&artifacts->sources);
	key_map_free(&artifacts->source_ids);
	id_map_free(&artifacts->last_lines);
	key_map_free(&artifacts->named_sources);
	key_map_free(&artifacts->first_places);
	string_set_free(&artifacts->source_roots);
}

static char *member_name(const char *kind, const struct profile_image *image, const char *path)
{
	return xasprintf("%s %s %s", kind,
			 image->build_id.size ? build_id_text(&image->build_id).hex : "-", path);
}

char *artifacts_part_name(const struct profile_image *image, enum image_part part)
{
	static const char *const kinds[IMAGE_PARTS] = { "binary", "debug", "supplement" };
	return member_name(kinds[part], image, image->path);
}

char *artifacts_source_name(const struct profile_image *image, const char *path)
{
	return member_name("source", image, path);
}

char *artifacts_build_id_path(const struct build_id *id, const char *suffix)
{
	struct build_id_text text = build_id_text(id);
	return xasprintf("/usr/lib/debug/.build-id/%.2s/%s%s", text.hex, text.hex + 2, suffix);
}

struct error *artifacts_unpack(struct artifacts *artifacts, const char *name, const char *path,
			       struct span *ret, uint64_t *ret_modified_ns)
{
	static const char remedy[] = "name a folder that has it with --search-dirs";
	static const char prefix[] = "when the archive was made, ";
	const char *reason = NULL;
	vector_for_each(archive, &artifacts->search->archives) {
		const struct archive_member *member = archive_find(archive, name);
		if (member && !member->omission) {
			*ret_modified_ns = member->modified_ns;
			return archive_unpack(archive, member, ret);
		}
		reason = member ? member->omission : reason;
	}
	// If the archive was made from another archive, the reason has this prefix already.
	if (reason)
		return error_create(ENOENT, remedy, "%s%s",
				    starts_with(reason, prefix) ? "" : prefix, reason);
	return error_create(ENOENT, remedy, "%s is %s", path,
			    artifacts->search->only_archives ? "not in the archive" : "missing");
}

bool artifacts_is_later(const struct artifacts *artifacts, uint64_t modified_ns)
{
	const struct profile_facts *facts = &artifacts->profile->facts;
	uint64_t end_ns = facts->meta.realtime_ns + facts->totals.duration_ns;
	return facts->meta.realtime_ns && modified_ns > MAX(end_ns, artifacts->search->end_ns);
}

struct attempt {
	struct artifacts *artifacts;
	candidate_check *check;
	void *context;
	struct error *error; // NULL once a file is accepted
	const char *root;
};

static struct error *check_file(const struct attempt *attempt, const char *folder, const char *path,
				bool is_guess)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	struct stat st;
	if (fd == -EINVAL)
		return error_create(EINVAL, NULL, "%s is not a regular file", path);
	if (fd < 0 || fstat(fd, &st) < 0)
		return error_create(fd < 0 ? -fd : errno, NULL, "cannot read %s: %m", path);
	struct candidate candidate = {
		.path = path,
		.fd = fd,
		.size = st.st_size,
		.modified_ns = st.st_mtime < 0 ? 0 : timespec_ns(st.st_mtim),
		.is_guess = is_guess,
		.root = attempt->root,
		.folder = folder,
		.owner = st.st_uid,
	};
	return attempt->check(attempt->artifacts, &candidate, attempt->context);
}

static void try_path(struct attempt *attempt, const char *folder, const char *rest, bool is_guess)
{
	if (!attempt->error)
		return;
	AUTO_FREE char *path =
		folder ? xasprintf("%s%s%s", folder, ends_with(folder, "/") ? "" : "/",
				   rest + strspn(rest, "/")) :
			 xstrdup(rest);
	AUTO(error_cleanup) struct error *err = check_file(attempt, folder, path, is_guess);
	bool is_absent = err && (err->code == ENOENT || err->code == ENOTDIR);
	if (!err || (attempt->error->code == ENOENT && !is_absent)) {
		error_destroy(attempt->error);
		attempt->error = TAKE(err);
	}
}

// What follows the folder `base` in `path`, or NULL.
static const char *below(const char *path, const char *base)
{
	size_t length = strlen(base);
	while (length && base[length - 1] == '/')
		length--;
	return strncmp(path, base, length) == 0 && path[length] == '/' ? path + length : NULL;
}

struct error *artifacts_search(struct artifacts *artifacts, const char *path, const char *alias,
			       struct error *missing, candidate_check *check, void *context)
{
	const struct artifact_search *search = artifacts->search;
	struct attempt attempt = { artifacts, check, context, missing };
	vector_for_each(root, &search->roots) {
		attempt.root = *root;
		try_path(&attempt, *root, path, false);
		if (alias)
			try_path(&attempt, *root, alias, false);
	}
	attempt.root = NULL;
	vector_for_each(folder, &search->search_dirs) {
		vector_for_each(base, &search->base_dirs) {
			const char *rest = below(path, *base);
			if (rest)
				try_path(&attempt, *folder, rest, false);
		}
		try_path(&attempt, *folder, path, false);
	}
	if (!search->only_archives)
		try_path(&attempt, NULL, path, false);
	for (const char *rest = path; *rest && (rest = strchr(rest + 1, '/'));) {
		vector_for_each(folder, &search->search_dirs)
			try_path(&attempt, *folder, rest, true);
	}
	return attempt.error;
}

struct error *artifacts_search_project(struct artifacts *artifacts, const char *path,
				       struct error *err, candidate_check *check, void *context)
{
	struct attempt attempt = { artifacts, check, context, err };
	vector_for_each(root, &artifacts->source_roots.strings) {
		if (path[0] != '/')
			try_path(&attempt, *root, path, false);
	}
	for (const char *rest = path;
	     *rest && !artifacts->search->only_archives && (rest = strchr(rest + 1, '/'));)
		try_path(&attempt, ".", rest, true);
	return attempt.error;
}
