// oparchive
#include <fcntl.h>

#include "base/escape.h"
#include "base/file.h"
#include "cli/options/reading.h"
#include "compat/annotate/archive_dir.h"
#include "compat/annotate/slice_copy.h"
#include "compat/report/binaries.h"
#include "compat/report/selection_load.h"
#include "compat/tool.h"
#include "image/debug_files.h"
#include "session/session.h"
#include "target/procfs/proc.h"

struct archive_options {
	struct selection_options selection;
	char *dir;
	bool only_lists;
};

#define OPT_INPUT struct archive_options
static const struct option_row rows[] = {
	{ "output-directory", 'o', "DIR", "Copy the files to below DIR", OPT_PATH(dir) },
	{ "list-files", 'l', NULL, "Only list the files that would be copied",
	  OPT_FLAG(only_lists) },
	{ "exclude-dependent", 'x', NULL, "Leave out the libraries",
	  OPT_FLAG(selection.excludes_dependent) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.children = { { OPT_CHILD(selection_option_set, selection) } },
	.args_doc = "[SPECIFICATION...]",
	.doc = "Copy sessions with their binaries and debug files, to be read later or elsewhere."
	       "\vExample:\n"
	       "  oparchive -o saved session:first\n"
	       "  opannotate -a archive:saved session:first",
};

struct archiver {
	const struct archive_options *options;
	struct result_folder *folder; // NULL if it only lists
	struct output list;
	struct string_set listed;
	struct string_set mixed; // the sessions of which the archive has other samples too
};

// Copies a file, which is now at `from`, to `path`. If another build is there, it goes to `alias`.
static struct error *add(struct archiver *a, const char *from, const char *path, const char *alias,
			 struct archive_file file)
{
	if (!a->options->only_lists) {
		AUTO(error_cleanup) struct error *err = archive_dir_add(a->folder, path, &file);
		return err && err->code == EEXIST && alias ?
			       archive_dir_add(a->folder, alias, &file) :
			       TAKE(err);
	}
	if (!string_set_find(&a->listed, from)) {
		escape_text(&a->list.text, string_set_intern(&a->listed, from));
		buffer_putc(&a->list.text, '\n');
	}
	return NULL;
}

// The path by which a file is looked up by its build id; NULL if it has none. The caller frees it.
static char *alias_of(struct build_id id, const char *suffix)
{
	return id.size ? artifacts_build_id_path(&id, suffix) : NULL;
}

// Where the debug file is now, which the caller frees. NULL if it came from debuginfod.
static char *locate_debug_file(const struct binary_artifact *binary, const char *recorded)
{
	AUTO(elf_file_cleanup) struct elf_file *file = artifacts_open_file(binary);
	AUTO_CLOSE int root_fd = binary->root ? open(binary->root, O_PATH | O_CLOEXEC) : -1;
	char *path = NULL;
	if (file)
		elf_file_destroy(debug_file_find(file, binary->root ? recorded : binary->found,
						 root_fd, &path));
	return path;
}

static struct error *add_debug_file(struct archiver *a, const struct binary_artifact *binary,
				    const struct profile_image *image)
{
	struct archive_file file = { image_part(binary->image, IMAGE_DEBUG), binary->modified_ns };
	AUTO_FREE char *alias = alias_of(image->build_id, ".debug");
	AUTO_FREE char *from = file.bytes.size ? locate_debug_file(binary, image->path) : NULL;
	if (!file.bytes.size || !(from || alias))
		return NULL;
	if (!from || binary->root || string_equal(binary->found, image->path))
		return add(a, from ?: alias, from ?: alias, alias, file);
	// The binary was moved, and its copy goes back to where it ran.
	AUTO_FREE char *beside = xasprintf("%.*s%s", (int)(base_name(image->path) - image->path),
					   image->path, base_name(from));
	return add(a, from, alias ?: beside, NULL, file);
}

// The supplementary file into which dwz moved what several debug files share.
static struct error *add_supplement(struct archiver *a, const struct binary_artifact *binary)
{
	struct span bytes = image_part(binary->image, IMAGE_SUPPLEMENT);
	if (!bytes.size)
		return NULL;
	AUTO(elf_file_cleanup)
	struct elf_file *file =
		elf_file_adopt(memcpy(xmalloc(bytes.size), bytes.data, bytes.size), bytes.size);
	AUTO_FREE char *path = file ? alias_of(file->build_id, ".debug") : NULL;
	return path ? add(a, path, path, NULL,
			  (struct archive_file){ bytes, binary->modified_ns }) :
		      NULL;
}

static struct error *add_binary(struct archiver *a, const struct binary_artifact *binary,
				const struct profile_image *image)
{
	AUTO_FREE char *alias = alias_of(image->build_id, "");
	struct archive_file file = { image_part(binary->image, IMAGE_CODE), binary->modified_ns,
				     true };
	TRY(add(a, binary->found, image->path, alias, file));
	TRY(add_debug_file(a, binary, image));
	TRY(add_supplement(a, binary));
	if (!image_overwritten(binary->image))
		return NULL;
	return error_create(ESTALE, "make a new archive once the build has finished",
			    "%s was overwritten while it was being copied", binary->found);
}

// The images that the samples ran in and, with `with_callers`, the others in their stacks. The
// caller frees the array.
static bool *mark_images(const struct profile *profile, bool with_callers)
{
	AUTO_FREE bool *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));
	bool *images = xcalloc(profile->images.count, sizeof(*images));
	vector_for_each(entry, &profile->entries)
		stacks[entry->stack] = true;
	for (size_t id = profile->stacks.count; id-- > CAPTURE_ROOT_LIMIT;) {
		const struct profile_stack *stack = &profile->stacks.items[id];
		stacks[stack->parent] |= stacks[id] && with_callers;
		images[profile_function_at(profile, stack->place)->image] |= stacks[id];
	}
	return images;
}

static struct error *add_binaries(struct archiver *a, struct op_binaries *binaries,
				  struct artifacts *artifacts)
{
	const struct profile *profile = artifacts->profile;
	AUTO_FREE bool *wanted = mark_images(profile, !a->options->selection.excludes_dependent);
	for (size_t id = 1; id < profile->images.count; id++) {
		if (!wanted[id] || !op_is_file(&profile->images.items[id]))
			continue;
		op_binaries_warn(binaries, artifacts, id);
		const struct binary_artifact *binary = artifacts_binary(artifacts, id);
		if (binary->found)
			TRY(add_binary(a, binary, &profile->images.items[id]));
	}
	return NULL;
}

static struct error *add_slice(struct archiver *a, const struct selection *selection, size_t index)
{
	const struct selected_slice *slice = &selection->slices.items[index];
	AUTO_FREE char *path = xasprintf(OP_SYSTEM_DIR "/" SESSION_SAMPLES "/%s/%s", slice->session,
					 base_name(slice->path));
	AUTO_CLOSE int earlier_fd = a->folder ? archive_dir_open(a->folder, path) : -1;
	struct slice_copy copy;
	struct error *err = slice_copy_make(selection, index, earlier_fd, &copy);
	AUTO_BUFFER struct buffer bytes = copy.bytes;
	TRY(err);
	if (copy.has_unchosen)
		string_set_add(&a->mixed, slice->session);
	if (!bytes.size)
		return NULL;
	return add(a, slice->path, path, NULL,
		   (struct archive_file){ { (uint8_t *)bytes.data, bytes.size },
					  copy.modified_ns,
					  .includes_earlier = copy.includes_earlier });
}

// The slices of one session are next to each other.
static void find_other_slices(struct archiver *a, const struct selection *selection)
{
	AUTO_FREE char *dir = xasprintf("%s" OP_SYSTEM_DIR, a->options->dir);
	const struct selected_slice *next = selection->slices.items;
	for (const struct selected_slice *end = next + selection->slices.count; next < end;) {
		const char *session = next->session;
		AUTO(string_set_free) struct string_set names = { 0 };
		for (; next < end && next->session == session; next++)
			string_set_add(&names, base_name(next->path));
		AUTO(slices_free) struct slices all = { 0 };
		error_destroy(session_slices(dir, session, &all));
		vector_for_each(slice, &all) {
			if (!string_set_find(&names, base_name(slice->path)))
				string_set_add(&a->mixed, session);
		}
	}
}

// A binary that the user has named is copied even if it has no build id.
static void name_binaries(struct artifact_search *search, const struct specification *specification)
{
	static const enum specification_tag tags[] = { TAG_BARE, TAG_IMAGE, TAG_LIB_IMAGE };
	array_for_each(tag, tags) {
		vector_for_each(binary, &specification->terms[*tag])
			vector_push(&search->given_binaries, binary->text);
	}
}

static struct error *add_all(struct archiver *a, struct selection *selection)
{
	proc_raise_file_limit();
	if (!a->options->only_lists)
		TRY(archive_dir_create(a->options->dir, &a->folder));
	// Slices come first, since a running daemon may soon delete the oldest.
	for (size_t i = 0; i < selection->slices.count; i++)
		TRY(add_slice(a, selection, i));
	AUTO(op_binaries_deinit) struct op_binaries binaries = { 0 };
	op_binaries_init(&binaries, selection);
	binaries.search.is_for_sharing = true;
	name_binaries(&binaries.search, selection->specification);
	vector_for_each(artifacts, &binaries.events)
		TRY(add_binaries(a, &binaries, artifacts));
	if (!a->folder)
		return output_flush(&a->list);
	find_other_slices(a, selection);
	TRY(archive_dir_commit(a->folder));
	vector_for_each(session, &a->mixed.strings)
		tool_say("warning: %s had other samples in session %s, and now has both",
			 a->options->dir, *session);
	return NULL;
}

static struct error *archive(const struct archive_options *options)
{
	AUTO(selection_deinit) struct selection selection = { 0 };
	TRY(selection_load(&selection, &options->selection, 0));
	struct archiver archiver = { options, NULL, reading_stdout() };
	struct error *err = add_all(&archiver, &selection);
	result_folder_destroy(archiver.folder);
	output_abandon(&archiver.list);
	string_set_free(&archiver.listed);
	string_set_free(&archiver.mixed);
	return err;
}

int command_oparchive(int argc, char **argv)
{
	struct archive_options options = { 0 };
	tool_parse(&option_set, argc, argv, &options);
	if (!options.only_lists && !(options.dir && *options.dir))
		options_fail("the archive needs a folder: name it with --output-directory");
	int status = selection_finish(archive(&options));
	selection_options_deinit(&options.selection);
	free(options.dir);
	return status;
}
