// A profile as a SQLite database, with every table of schema.sql filled. SQLite cannot write to a
// pipe, so the database is built in an unlinked file in $TMPDIR and then copied out.

#include "base/path.h"
#include "base/temp_file.h"
#include "view/export/writer.h"
#include "view/sql/tables.h"

#define COPY_SIZE KIB(256)
#define READERS_CACHE_SIZE MIB(128)

// Large pages fill faster, but even an empty table takes one.
static size_t page_size_for(const struct profile *profile)
{
	return profile->timeline.moments.count < 100000 ? KIB(4) : KIB(16);
}

static struct error *build(const struct profile *profile, int *ret_fd)
{
	// SQLite opens the file again by its path, which must not contain a symbolic link.
	const char *folder = temp_folder("/tmp");
	AUTO_FREE char *real_folder = realpath(folder, NULL), *made = NULL;
	TRY(temp_scratch(folder, ret_fd, &made));
	AUTO_FREE char *path = xasprintf("%s/%s", real_folder ?: folder, base_name(made));
	AUTO_DATABASE sqlite3 *db = NULL;
	struct error *err = database_create(path, page_size_for(profile), &db);
	unlink(path);
	TRY(err);
	TRY(tables_fill(db, profile, ALL_TABLES));
	// A join from the samples reads all over the other tables, which do not fit in the default
	// cache of 2 MB. Every reader takes this size from the file's header.
	AUTO_FREE char *sql = xasprintf("PRAGMA default_cache_size = %zu",
					READERS_CACHE_SIZE / page_size_for(profile));
	return database_execute(db, sql);
}

// SQLite would apply what is left of the old database's last transaction to the new one.
static void remove_journals(const char *path)
{
	static const char *const suffixes[] = { "-journal", "-wal", "-shm" };
	AUTO_CLOSE int dir_fd = -1;
	error_destroy(path_open_parent(path, &dir_fd));
	array_for_each(suffix, suffixes) {
		AUTO_FREE char *journal = xasprintf("%s%s", base_name(path), *suffix);
		unlinkat(dir_fd, journal, 0);
	}
}

struct error *sqlite_write(struct output *out, const struct profile *profile,
			   struct buffer *notes UNUSED)
{
	AUTO_CLOSE int fd = -1;
	TRY(build(profile, &fd));
	while (output_drain(out)) {
		char *room = buffer_reserve(&out->text, COPY_SIZE);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, COPY_SIZE));
		if (got < 0)
			return error_create(errno, NULL, "cannot read the database back: %m");
		if (!got)
			break;
		out->text.size += got;
	}
	if (output_push(out) && out->file && database_is_at(out->name))
		remove_journals(out->name);
	return NULL;
}
