#include "exact/runs.h"

#include "base/clock.h"
#include "base/function_name.h"
#include "image/demangle.h"

void runs_deinit(struct runs *runs)
{
	vector_free(&runs->all);
	vector_free(&runs->lengths);
	vector_free(&runs->origins);
	id_map_free(&runs->empty);
}

static uint32_t origin_of(struct runs *runs, struct process *process, uint64_t address)
{
	struct stacks *stacks = &runs->recorder->stacks;
	struct mapping *mapping = process_find_mapping(process, address);
	struct run_origin origin = { stacks->binaries->unknown };
	if (mapping) {
		stacks_store_mapping(stacks, process, mapping);
		origin =
			(struct run_origin){ mapping->binary, mapping->code.bias, mapping->region };
	}
	for (size_t index = runs->origins.count; index--;) {
		const struct run_origin *known = &runs->origins.items[index];
		if (known->binary == origin.binary && known->bias == origin.bias &&
		    jit_region_key(&known->region) == jit_region_key(&origin.region))
			return index;
	}
	vector_push(&runs->origins, origin);
	return runs->origins.count - 1;
}

uint32_t runs_add(struct runs *runs, struct process *process, struct code_run run)
{
	run.origin = origin_of(runs, process, run.start);
	if (process->jit && !runs->origins.items[run.origin].binary)
		run.time_ns = jit_date_code(process->jit, run.start, run.time_ns ?: now_ns());
	vector_push(&runs->all, run);
	return runs->all.count - 1;
}

uint32_t runs_add_empty(struct runs *runs, struct process *process, uint64_t address,
			enum capture_branch_kind kind)
{
	uint32_t *id = id_map_put(&runs->empty, empty_run_key(address, kind));
	if (!*id)
		*id = 1 + runs_add(runs, process, empty_run(address, kind));
	return *id - 1;
}

enum capture_branch_kind branch_kind_of(enum transfer_kind kind)
{
	static const uint8_t kinds[] = {
		[TRANSFER_CONDITIONAL] = CAPTURE_BRANCH_CONDITIONAL,
		[TRANSFER_JUMP] = CAPTURE_BRANCH_JUMP,
		[TRANSFER_CALL] = CAPTURE_BRANCH_CALL,
		[TRANSFER_RETURN] = CAPTURE_BRANCH_RETURN,
		[TRANSFER_SYSCALL] = CAPTURE_BRANCH_NONE,
	};
	return kinds[kind];
}

uint64_t run_address(const struct runs *runs, const struct code_run *run, size_t index)
{
	uint64_t address = run->start;
	for (size_t i = 0; i < index; i++)
		address += runs->lengths.items[run->lengths + i];
	return address;
}

uint32_t run_frame(const struct runs *runs, const struct code_run *run, struct process *process,
		   uint64_t address)
{
	const struct run_origin *origin = &runs->origins.items[run->origin];
	struct stacks *stacks = &runs->recorder->stacks;
	if (origin->binary || !process->jit)
		return stacks_frame(stacks, origin->binary ?: stacks->binaries->unknown,
				    address - origin->bias);
	jit_set_time(process->jit, run->time_ns - runs->recorder->start_ns);
	return jit_frame_id(process->jit, &origin->region, address, false);
}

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
