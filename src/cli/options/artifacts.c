#include "cli/options/artifacts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/options/options.h"
#include "target/procfs/proc.h"

// Shells leave a ~ alone after = or a comma.
static const char *expand_path(struct artifacts_options *options, const char *path)
{
	AUTO_FREE char *expanded = path_expand_home(path);
	return string_set_intern(&options->paths, expanded);
}

const char *artifacts_output_dir(struct artifacts_options *options, const char *path)
{
	if (!*path)
		options_fail("--output-dir takes the name of a folder");
	return expand_path(options, path);
}

static void add_folders(struct option_call *call)
{
	struct artifacts_options *options = call->input;
	struct artifact_search *search = &options->search;
	struct words *folders =
		call->row->letter == 'd' ? &search->search_dirs : &search->base_dirs;
	for (const char *folder; (folder = strsep(&call->text, ","));) {
		if (!*folder)
			options_fail("%s takes folders, with a comma between them", call->option);
		vector_push(folders, expand_path(options, folder));
	}
}

static void check_folders(void *input)
{
	const struct artifact_search *search = &((struct artifacts_options *)input)->search;
	if (search->base_dirs.count && !search->search_dirs.count)
		options_fail("--base-dirs needs --search-dirs, to say where the files are now");
	vector_for_each(folder, &search->search_dirs) {
		struct stat st;
		if (stat(*folder, &st) < 0 || !S_ISDIR(st.st_mode))
			cli_say("%s, in --search-dirs, is not a folder", *folder);
	}
}

#define OPT_INPUT struct artifacts_options
static const struct option_row rows[] = {
	{ .doc = "Finding sources and binaries:", .group = 2 },
	{ "search-dirs", 'd', "DIRS", "Look in these folders (a comma list)", add_folders },
	{ "base-dirs", 'b', "DIRS", "First take these folders off the recorded paths",
	  add_folders },
	{ "allow-newer", 0, NULL, "Use sources that are newer than their binary",
	  OPT_FLAG(search.allows_newer) },
};

const struct option_set artifacts_option_set = {
	OPT_ROWS(rows),
	.finish = check_folders,
};

void artifacts_options_deinit(struct artifacts_options *options)
{
	vector_for_each(archive, &options->search.archives)
		archive_deinit(archive);
	vector_free(&options->search.archives);
	vector_free(&options->search.search_dirs);
	vector_free(&options->search.base_dirs);
	string_set_free(&options->paths);
}

// Opens a capture as a regular file, and makes *path name that file. Gives a negative number for
// one that cannot be opened, and leaves it to the loader to say why.
static struct error *open_seekable(struct artifacts_options *options, const char **path, int *ret)
{
	bool is_stdin = string_equal(*path, "-");
	options->reads_stdin |= is_stdin;
	AUTO_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
				       open(*path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 || isatty(fd) || lseek(fd, 0, SEEK_CUR) == 0) {
		*ret = take_fd(&fd);
		return NULL;
	}
	*ret = file_spool(fd, NULL, 0);
	if (*ret < 0)
		return error_create(-*ret,
				    "set TMPDIR to a folder with room, or save the capture first",
				    "cannot make a temporary copy of %s: %m",
				    is_stdin ? "standard input" : *path);
	AUTO_FREE char *copy = xasprintf("/proc/self/fd/%d", *ret);
	if (is_stdin)
		dup2(*ret, STDIN_FILENO);
	else
		*path = string_set_intern(&options->paths, copy);
	return NULL;
}

struct error *artifacts_load(struct artifacts_options *options, struct profile_request *request,
			     struct profile **ret)
{
	struct artifact_search *search = &options->search;
	reading_default_source(request);
	proc_raise_file_limit();
	search->only_archives = true;
	vector_for_each(source, &request->sources) {
		const char *name =
			string_equal(source->name, "-") ? "standard input" : source->name;
		int fd;
		TRY(open_seekable(options, &source->name, &fd));
		struct archive archive;
		archive_init(&archive, fd, name);
		search->only_archives &= archive.members.count != 0;
		vector_push(&search->archives, archive);
	}
	artifacts_rewind(options);
	request->per_instruction = true;
	return reading_load(request, ret);
}

void artifacts_rewind(const struct artifacts_options *options)
{
	if (options->reads_stdin)
		lseek(STDIN_FILENO, 0, SEEK_SET);
}
