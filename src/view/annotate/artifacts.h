// The binaries and source files behind a profile, from archives or from this machine. A file is
// returned only if it passes the checks that it is the recorded one; otherwise the result has the
// reason. Each is opened when first asked for. Use it from one thread.
#pragma once

#include "capture/archive.h"
#include "image/elf_file.h"
#include "image/image.h"
#include "profile/filter.h"
#include "profile/key.h"
#include "view/annotate/source_text.h"

struct binary_artifact {
	struct image *image; // NULL if there is a `problem`
	struct error *problem;
	uint64_t modified_ns;
	char *found; // where it was read; NULL unless that is a file of its own
	const char *root; // the search root that contains it, or NULL
	uid_t owner; // of the file that was `found`
};

struct source_artifact {
	uint32_t image;
	const char *path; // as recorded
	char *found; // where it was read; NULL if it has no text
	struct source_text text;
	// With `allows_newer`, there may be text despite this. ENODATA says that it never had a
	// file.
	struct error *problem;
	uint64_t modified_ns;
};

// Where to look. A zeroed one looks at the recorded paths.
struct artifact_search {
	VECTOR(struct archive) archives;
	bool only_archives; // all the captures are archives, so recorded paths mean nothing here
	struct words search_dirs, base_dirs;
	struct words roots; // folders that stand for /, and are tried first
	bool allows_newer; // accept sources that seem to have changed since the recording
	uint64_t end_ns; // of a recording that had pauses, by the real-time clock; else 0
	// What is found goes into a file that may be passed on, so every path from the capture must
	// be verified. See trust.h.
	bool is_for_sharing;
	struct words given_binaries; // real paths that the user has named
};

// Start it zeroed but for the first two members, which it borrows.
struct artifacts {
	struct profile *profile;
	struct artifact_search *search;
	VECTOR(struct binary_artifact *) binaries; // by image; NULL until asked for
	VECTOR(struct source_artifact *) sources;
	struct key_map source_ids; // an index plus one, by image and path
	struct id_map last_lines; // by path: the highest line number in the capture
	// These two are by image and path.
	struct key_map named_sources; // those that the binary is known to name
	struct key_map first_places;
	size_t places_indexed;
	struct string_set source_roots; // the folders such as src/main/java that exist
	bool has_source_roots; // they have been looked for
};

void artifacts_deinit(struct artifacts *artifacts);

// For a command that will need every binary: their debug files are then downloaded in parallel.
void artifacts_start_downloads(struct artifacts *artifacts);

// The results last as long as `artifacts`. `path` is one of the profile's strings.
const struct binary_artifact *artifacts_binary(struct artifacts *artifacts, uint32_t image);
const struct source_artifact *artifacts_source(struct artifacts *artifacts, uint32_t image,
					       const char *path);

// As image_locate(), in a binary that was found. The source files in the result then count as named
// by that binary; see trust.h.
void artifacts_locate(struct artifacts *artifacts, uint32_t image, uint64_t address,
		      struct location *ret);

// The headers and sections of a binary that was `found`, for the caller to destroy; else NULL.
struct elf_file *artifacts_open_file(const struct binary_artifact *binary);

// Where a root keeps a file that is known by its build id. The caller frees it.
char *artifacts_build_id_path(const struct build_id *id, const char *suffix);

// The rest is for this folder.

// The names of an archive's members, which the caller frees.
char *artifacts_part_name(const struct profile_image *image, enum image_part part);
char *artifacts_source_name(const struct profile_image *image, const char *path);

// Unpacks a member, for the caller to free. Fails with ENOENT if there is none of that name.
MUST_USE struct error *artifacts_unpack(struct artifacts *artifacts, const char *name,
					const char *path, struct span *ret,
					uint64_t *ret_modified_ns);

// An open file that may be the recorded one.
struct candidate {
	const char *path;
	int fd;
	uint64_t size, modified_ns;
	bool is_guess; // only a suffix of the recorded path led to it
	const char *root; // the search root that contains it, or NULL
	const char *folder; // the root or search folder that led to it, or NULL
	uid_t owner;
};

// Returns NULL to accept it.
typedef struct error *candidate_check(struct artifacts *artifacts,
				      const struct candidate *candidate, void *context);

// Tries the places where the file that was at `path` may be now, until one is accepted. If none is,
// returns the first error other than a missing file, or else `missing`. It takes ownership of
// `missing`. `alias` is NULL, or another path that it may have below a root.
MUST_USE struct error *artifacts_search(struct artifacts *artifacts, const char *path,
					const char *alias, struct error *missing,
					candidate_check *check, void *context);

// Goes on from a search that gave `err`, which it takes, unless that is NULL. It tries a relative
// path in each source root, and then any trailing part of the path in the current folder.
MUST_USE struct error *artifacts_search_project(struct artifacts *artifacts, const char *path,
						struct error *err, candidate_check *check,
						void *context);

// Whether a file was written after the recording ended.
bool artifacts_is_later(const struct artifacts *artifacts, uint64_t modified_ns);
