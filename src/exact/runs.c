#include "exact/runs.h"

#include "base/clock.h"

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
		origin = (struct run_origin){ mapping->binary, mapping->code.bias };
	}
	for (size_t index = runs->origins.count; index--;) {
		const struct run_origin *known = &runs->origins.items[index];
		if (known->binary == origin.binary && known->bias == origin.bias)
			return index;
	}
	vector_push(&runs->origins, origin);
	return runs->origins.count - 1;
}

uint32_t runs_add(struct runs *runs, struct process *process, struct code_run run)
{
	run.origin = origin_of(runs, process, run.start);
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
	jit_refresh(process->jit, recorder_now_ns(runs->recorder));
	return jit_frame_id(process->jit, address, false);
}
