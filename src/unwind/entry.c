#include "unwind/entry.h"

// Without a symbol, this much from the entry point on counts as entry code. It covers the loader's.
#define ENTRY_CODE_SIZE 128

static const char *const entry_names[] = {
	// glibc and musl
	"_start",
	"_dl_start_user",
	"_dlstart",
	"__clone",
	"clone",
	"clone3",
	"thread_start",
	"__start_context",
	// Go, in a version whose function table sonde cannot read
	"runtime.goexit",
	"runtime.mstart",
	"runtime.rt0_go",
	"runtime.clone",
};

static bool is_entry_name(const char *name)
{
	array_for_each(entry, entry_names) {
		if (!starts_with(name, *entry))
			continue;
		const char *rest = name + strlen(*entry);
		if (!*rest || string_equal(rest, ".abi0"))
			return true;
	}
	return false;
}

static bool range_holds(struct image_range range, uint64_t address)
{
	return address - range.start < range.size;
}

bool entry_code_holds(struct image *image, uint64_t address)
{
	uint64_t entry = image_entry(image);
	struct image_range range;
	const char *name = image_symbol(image, address, &range);
	if (name)
		return is_entry_name(name) || (entry && range_holds(range, entry));
	image_cfi_range(image, address, &range);
	return entry && range_holds(range, entry) && address - entry < ENTRY_CODE_SIZE;
}

bool entry_starts_function(struct image *image, uint64_t address)
{
	struct image_range range;
	return (image_cfi_range(image, address, &range) || image_symbol(image, address, &range)) &&
	       range.start == address;
}

bool entry_same_function(struct image *image, uint64_t address, uint64_t other)
{
	struct go_function function;
	if (go_table_find(image_go_table(image), address, &function))
		return other - function.start < function.size;
	struct image_range range;
	return image_cfi_range(image, address, &range) && range_holds(range, other);
}
