// The binaries and source files behind a profile, from archives or from this machine. A file is
// handed out only if it is the one that was recorded, as far as can be told; otherwise there is the
// reason why not. Each is opened when first asked for. Use it from one thread.
#pragma once

#include "capture/archive.h"
#include "image/elf_file.h"
#include "image/image.h"
#include "profile/filter.h"
#include "profile/key.h"
#include "view/annotate/source_text.h"

struct original_binary {
	struct image *image; // NULL if there is `trouble`
	struct error *trouble;
	uint64_t modified_ns;
	char *found; // where it was read; NULL unless that is a file of its own
	const char *root; // the one of the search's roots that it is below, or NULL
	uid_t owner; // of the file that was `found`
};

struct original_source {
	uint32_t image;
	const char *path; // as recorded
	char *found; // where it was read; NULL if it has no text
	struct source_text text;
	struct error *trouble; // with `allows_newer`, it may have text all the same
	uint64_t modified_ns;
};

// Where to look. A zeroed one looks at the recorded paths.
struct search {
	VECTOR(struct archive) archives;
	bool only_archives; // all the captures are archives, so recorded paths mean nothing here
	struct words search_dirs, base_dirs;
	struct words roots; // folders that stand for /, and are tried first
	bool allows_newer; // sources
	uint64_t end_ns; // of a recording that had pauses, by the real-time clock; else 0
	// What is found goes into a file that may be passed on, so nothing is taken on the
	// capture's word. See provenance.h.
	bool is_for_sharing;
	struct words given_binaries; // real paths that the user has named
};

// Start it zeroed but for the first two members, which it borrows.
struct originals {
	struct profile *profile;
	struct search *search;
	VECTOR(struct original_binary *) binaries; // by image; NULL until asked for
	VECTOR(struct original_source *) sources;
	struct key_map source_ids; // an index plus one, by image and path
	struct id_map last_lines; // by path: the highest that the capture has
	// These two are by image and path.
	struct key_map named_sources; // those that the binary is known to name
	struct key_map first_places;
	size_t places_indexed;
};

void originals_deinit(struct originals *originals);

// For a command that will need every binary: their debug files are then fetched side by side.
void originals_start_downloads(struct originals *originals);

// The answers last as long as `originals`. `path` is one of the profile's strings.
const struct original_binary *originals_binary(struct originals *originals, uint32_t image);
const struct original_source *originals_source(struct originals *originals, uint32_t image,
					       const char *path);

// As image_locate(), in a binary that is there. The files in the answer may then be asked for.
void originals_locate(struct originals *originals, uint32_t image, uint64_t address,
		      struct location *ret);

// The headers and sections of a binary that was `found`, for the caller to destroy; else NULL.
struct elf_file *originals_open_file(const struct original_binary *binary);

// Where a root keeps a file that is known by its build id. The caller frees it.
char *originals_build_id_path(const struct build_id *id, const char *suffix);

// The rest is for this folder.

// The names of an archive's members, which the caller frees.
char *originals_part_name(const struct profile_image *image, enum image_part part);
char *originals_source_name(const struct profile_image *image, const char *path);

// Unpacks a member, for the caller to free. Fails with ENOENT if there is none of that name.
MUST_USE struct error *originals_unpack(struct originals *originals, const char *name,
					const char *path, struct span *ret,
					uint64_t *ret_modified_ns);

// An open file that may be the one sought.
struct candidate {
	const char *path;
	int fd;
	uint64_t size, modified_ns;
	bool is_guess; // it has only the end of the recorded path
	const char *root; // the one of the search's roots that it is below, or NULL
	const char *folder; // the root or search folder that led to it, or NULL
	uid_t owner;
};

// Returns NULL to accept it.
typedef struct error *candidate_judge(struct originals *originals,
				      const struct candidate *candidate, void *context);

// Tries the places where the file that was at `path` may be now, until one is accepted. If none is,
// returns the most telling of their faults, or else `missing`, which it takes. `alias` is NULL, or
// another path that it may have below a root.
MUST_USE struct error *originals_search(struct originals *originals, const char *path,
					const char *alias, struct error *missing,
					candidate_judge *judge, void *context);

// Whether a file was written after the recording ended.
bool originals_is_later(const struct originals *originals, uint64_t modified_ns);
