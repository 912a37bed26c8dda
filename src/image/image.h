// An ELF file that holds code, with everything that can describe it: its own tables, separate
// debug files, MiniDebugInfo and debuginfod. Addresses are the file's own virtual addresses.
//
// Opening is cheap; each table is loaded when first needed. Malformed parts are treated as absent.
//
// Two threads may share an image: one that unwinds and one that names. Functions below say which
// may call them. The unwinding thread never waits for DWARF or the network. Neither may block
// SIGBUS, which is how a mapped file's truncation is survived.
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"
#include "base/error.h"
#include "image/download.h"
#include "image/go_table.h"
#include "image/location.h"
#include "image/types.h"

struct image;

// Takes `fd`, even on failure. `path` is where the file was within the root directory `root_fd`
// (borrowed for the call; may be -1). The search for separate debug files starts now, both there
// and in our own root, while they still exist. A file that is not ELF, or is broken, gives ENOEXEC.
MUST_USE struct error *image_open(int fd, const char *path, int root_fd, struct image **ret);

// From a copy of a whole ELF file, such as the vDSO. Takes `bytes`, which came from malloc().
MUST_USE struct error *image_from_bytes(void *bytes, size_t size, const char *name,
					struct image **ret);

// From what a process has loaded, for a file that can no longer be opened: its code, dynamic
// symbols and .eh_frame. `header_address` is where the ELF header is mapped.
MUST_USE struct error *image_from_process(image_memory_reader *read, void *context,
					  uint64_t header_address, const char *name,
					  struct image **ret);

// The vDSO of the running kernel, or NULL.
struct image *image_of_vdso(void);

// The files that an image may consist of.
enum image_part {
	IMAGE_CODE,
	IMAGE_DEBUG,
	IMAGE_SUPPLEMENT, // made by dwz
	IMAGE_PARTS,
};

// From copies of those files, with no search for others. Takes the bytes, which came from malloc().
// All but the first may be empty.
MUST_USE struct error *image_from_parts(const struct span parts[IMAGE_PARTS], const char *name,
					struct image **ret);

void image_destroy(struct image *image);
DEFINE_CLEANUP(image)

// For any thread.

const struct build_id *image_build_id(const struct image *image);
// The CRC-32 of the file's first MiB, which has its layout and, in a Go program, Go's own build id.
uint32_t image_checksum(const struct image *image);
// NULL for a CPU that sonde cannot unwind, such as 32-bit x86. Names still work there.
const struct arch *image_arch(const struct image *image);
// Owned by the image. NULL unless it has Go code, with a table that sonde can read.
const struct go_table *image_go_table(const struct image *image);
// The entry point, or 0.
uint64_t image_entry(const struct image *image);
// The address of the first byte of an executable mapping of `size` bytes from `file_offset`.
// False if the mapping holds no loadable segment.
bool image_address_of(const struct image *image, uint64_t file_offset, uint64_t size,
		      uint64_t *ret);
// The executable segment that holds `address`. Its bytes are empty if there is none.
struct code image_code(const struct image *image, uint64_t address);
// The same for a PLT section (.plt, .plt.sec, .plt.got, .iplt).
struct code image_plt(const struct image *image, uint64_t address);
// The function whose address the loader puts in the GOT slot at `address`, or NULL.
const char *image_import(struct image *image, uint64_t address);
// Whether the file or its debug file has been overwritten in place since it was opened, so that
// what was just read from the image may belong to another program. Check after reading. It never
// causes a crash. For a mapped file with no build id, it costs a system call.
bool image_overwritten(const struct image *image);
// Whether the image keeps its file mapped, so that the inode cannot be reused and any change shows.
bool image_pins_file(const struct image *image);

// The loaded bytes from `address` to the end of its segment, as the file has them.
struct span image_bytes_from(const struct image *image, uint64_t address);
// A section of the file itself. Its bytes are empty if there is none.
struct code image_section(const struct image *image, const char *name);
// Finds a function or a variable that the file exports, in under a microsecond.
bool image_find_export(const struct image *image, const char *name, struct image_range *ret);
// Visits the symbols that the file itself defines and whose names have this prefix. It reads the
// whole table, which takes milliseconds in a large file. A symbol may come twice.
void image_each_symbol(const struct image *image, const char *prefix, image_symbol_visitor *visit,
		       void *context);
// Finds a symbol among the exports, or else as slowly as image_each_symbol().
bool image_find_symbol(const struct image *image, const char *name, struct image_range *ret);

// For the thread that unwinds.

// Owned by the image; NULL if there is none on this machine.
Dwarf_CFI *image_cfi(struct image *image, enum image_cfi which);

// The range of the .eh_frame or .debug_frame entry that holds `address`. If there is none, returns
// false, and *ret is the gap between the entries around it.
bool image_cfi_range(struct image *image, uint64_t address, struct image_range *ret);
// The name and range of the symbol that holds `address`, from files on this machine, or NULL.
const char *image_symbol(struct image *image, uint64_t address, struct image_range *ret);

// For the thread that names.

// Starts to download the debug files that this machine lacks, unless that has been done. Returns
// whether image_locate() and image_part() would have to wait for them.
bool image_is_downloading(struct image *image);
// Why a server failed to answer, as an errno value; or 0.
int image_download_failure(const struct image *image);
// Loads now, from local files, the symbols and DWARF that image_locate() would load on first use.
void image_prepare_names(struct image *image);
// Always answers. Without a symbol, the function has no name, and its range is its CFI entry's;
// without that too, it is the one byte at `address`. PLT stubs are named `target@plt`.
void image_locate(struct image *image, uint64_t address, struct location *ret);
// The same, but it does not wait for a download. Its strings last until the next call.
void image_locate_now(struct image *image, uint64_t address, struct location *ret);
// The whole of a file that names come from; empty if the image has no such part.
struct span image_part(struct image *image, enum image_part part);
// The name of a part that is malformed, among those that describe `address`, or NULL.
const char *image_damage(struct image *image, uint64_t address);
