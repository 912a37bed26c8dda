#include "cli/options/artifacts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/options/options.h"
#include "target/procfs/proc.h"

#define OPTION_ALLOW_NEWER 0x1100

const char *artifacts_options_path(struct artifacts_options *options, const char *path)
{
	AUTO_FREE char *expanded = path_expand_home(path);
	return string_set_intern(&options->paths, expanded);
}

static void add_folders(struct artifacts_options *options, struct words *folders,
			const char *option, char *list)
{
	for (const char *folder; (folder = strsep(&list, ","));) {
		if (!*folder)
			options_fail("%s takes folders, with a comma between them", option);
		vector_push(folders, artifacts_options_path(options, folder));
	}
}

static void check_folders(const struct artifact_search *search)
{
	if (search->base_dirs.count && !search->search_dirs.count)
		options_fail("--base-dirs needs --search-dirs, to say where the files are now");
	vector_for_each(folder, &search->search_dirs) {
		struct stat st;
		if (stat(*folder, &st) < 0 || !S_ISDIR(st.st_mode))
			cli_say("%s, in --search-dirs, is not a folder", *folder);
	}
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct artifacts_options *options = state->input;
	if (key == 'd')
		add_folders(options, &options->search.search_dirs, "--search-dirs", arg);
	else if (key == 'b')
		add_folders(options, &options->search.base_dirs, "--base-dirs", arg);
	else if (key == OPTION_ALLOW_NEWER)
		options->search.allows_newer = true;
	else if (key == ARGP_KEY_END)
		check_folders(&options->search);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp artifacts_argp = {
	.options =
		(const struct argp_option[]){
			{ NULL, 0, NULL, 0, "Finding sources and binaries:", 2 },
			{ "search-dirs", 'd', "DIRS", 0, "Look in these folders (a comma list)" },
			{ "base-dirs", 'b', "DIRS", 0,
			  "First take these folders off the recorded paths" },
			{ "allow-newer", OPTION_ALLOW_NEWER, NULL, 0,
			  "Use sources that are newer than their binary" },
			{ 0 },
		},
	.parser = parse,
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
