#include "view/sql/sqlite.h"

#include <fcntl.h>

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
	const char *folder = getenv("TMPDIR");
	folder = folder && *folder ? folder : "/tmp";
	AUTO_FREE char *path = xasprintf("%s/sonde-XXXXXX", folder);
	*ret_fd = mkostemp(path, O_CLOEXEC);
	if (*ret_fd < 0)
		return error_create(errno, "set TMPDIR to a folder with room",
				    "cannot build the database in %s: %m", folder);
	AUTO_DATABASE sqlite3 *db = NULL;
	struct error *err = database_create(path, page_size_for(profile), &db);
	unlink(path);
	TRY(err);
	TRY(tables_fill(db, profile, ALL_TABLES));
	// A join from the samples reaches all over the other tables, which the usual 2 MB cannot
	// hold. Every reader takes this size from the file's header.
	AUTO_FREE char *sql = xasprintf("PRAGMA default_cache_size = %zu",
					READERS_CACHE_SIZE / page_size_for(profile));
	return database_execute(db, sql);
}

// SQLite would apply what is left of the old database's last transaction to the new one.
static void remove_journals(const char *path)
{
	static const char *const suffixes[] = { "-journal", "-wal", "-shm" };
	array_for_each(suffix, suffixes) {
		AUTO_FREE char *journal = xasprintf("%s%s", path, *suffix);
		unlink(journal);
	}
}

struct error *sqlite_write(struct output *out, const struct profile *profile,
			   struct buffer *remark UNUSED)
{
	AUTO_CLOSE int fd = -1;
	TRY(build(profile, &fd));
	if (out->is_file && database_is_at(out->name) && output_push(out))
		remove_journals(out->name);
	while (output_drain(out)) {
		char *room = buffer_reserve(&out->text, COPY_SIZE);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, COPY_SIZE));
		if (got < 0)
			return error_create(errno, NULL, "cannot read the database back: %m");
		if (!got)
			break;
		out->text.size += got;
	}
	return NULL;
}
