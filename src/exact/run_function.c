#include "exact/run_function.h"

#include "base/function_name.h"
#include "image/demangle.h"

struct run_function run_function_at(struct run_origin origin, uint64_t address)
{
	if (!origin.binary || !origin.binary->table)
		return (struct run_function){ FUNCTION_UNKNOWN };
	struct image *image = origin.binary->image;
	struct image_range range = { 0 };
	uint64_t got_slot;
	address -= origin.bias;

	enum function_kind kind = FUNCTION_REAL;
	struct code plt = image_plt(image, address);
	if (plt.bytes.size) {
		bool is_stub = arch_native()->find_plt_stub(plt, address, &range.start, &range.size,
							    &got_slot);
		kind = is_stub ? FUNCTION_STUB : FUNCTION_RESOLVER;
		if (!is_stub)
			range = (struct image_range){ plt.address, plt.bytes.size };
	} else if (image_symbol(image, address, &range)) {
		kind = range.is_fragment ? FUNCTION_UNKNOWN : FUNCTION_REAL;
	} else if (!image_cfi_range(image, address, &range)) {
		return (struct run_function){ FUNCTION_UNKNOWN };
	} else if (!unwind_table_is_callable(origin.binary->table, range.start)) {
		kind = FUNCTION_UNKNOWN;
	}
	return (struct run_function){ kind, range.start + origin.bias, range.size };
}

bool run_function_matches(struct run_origin origin, uint64_t address,
			  const struct function_names *patterns)
{
	struct image_range range;
	if (!patterns->count || !origin.binary || !origin.binary->image)
		return false;
	const char *symbol = image_symbol(origin.binary->image, address - origin.bias, &range);
	if (!symbol)
		return false;
	AUTO_FREE char *name = demangle(symbol) ?: xstrdup(symbol);
	vector_for_each(pattern, patterns) {
		if (function_name_matches(*pattern, name, symbol))
			return *patterns->has_matched = true;
	}
	return false;
}
