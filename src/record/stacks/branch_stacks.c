#include "record/stacks/branch_stacks.h"

#include "capture/run_ids.h"

// No compiler emits this much without a taken branch, so something went unrecorded in between.
#define LONGEST_RUN MIB(1)

// Both x86-64 and aarch64 keep the kernel in the upper half of the address space.
static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static uint32_t frame_at(struct stacks *stacks, struct process *process, uint64_t address)
{
	if (is_kernel_address(address))
		return stacks_frame(stacks, stacks->binaries->kernel, address);
	struct mapping *mapping = process_find_mapping(process, address);
	if (!mapping)
		return stacks_frame(stacks, stacks->binaries->unknown, address);
	stacks_store_mapping(stacks, process, mapping);
	if (!mapping->binary)
		return jit_frame_id(process->jit, &mapping->region, address, false);
	return stacks_frame(stacks, mapping->binary, address - mapping->code.bias);
}

// The run of `size` bytes from `start` that ends in `end`.
static void put_run(struct branch_stacks *store, struct process *process, uint64_t start,
		    uint32_t size, const struct taken_branch *end)
{
	uint32_t first = frame_at(store->stacks, process, start);
	struct capture_run run = {
		.first = first,
		.from = end->from == start ? first : frame_at(store->stacks, process, end->from),
		.address = start,
		.size = size,
		.kind = end->kind,
		.is_indirect = end->is_indirect,
		.is_mispredicted = end->is_mispredicted,
	};
	uint32_t flags = run.kind << 3 | run.is_indirect << 2 | run.is_mispredicted << 1 | !size;
	uint32_t *id = run_map_put(&store->runs, (struct run_key){ start, first, run.from, flags });
	if (!*id)
		*id = CAPTURE_WRITE(store->stacks->writer, CAPTURE_RUN, .run = run);
	vector_reserve(&store->words, store->words.count + 2);
	store->words.count =
		run_id_put(store->words.items + store->words.count, *id) - store->words.items;
}

// An empty run, which only gives the target of the branch before it.
static void put_branch_target(struct branch_stacks *store, struct process *process,
			      uint64_t address)
{
	put_run(store, process, address, 0, &(struct taken_branch){ .from = address });
}

static bool can_fall_through(const struct process *process, uint64_t start, uint64_t end)
{
	return end - start < LONGEST_RUN &&
	       process_find_mapping(process, start) == process_find_mapping(process, end);
}

void branch_stacks_write(struct branch_stacks *store, struct thread *thread,
			 const struct branch_excerpt *excerpt)
{
	struct process *process = thread->process;
	if (!excerpt->count && !excerpt->skipped)
		return;
	if (process->jit)
		jit_set_time(process->jit, excerpt->time_ns);
	store->words.count = 0;
	uint64_t at = excerpt->continues_at;
	for (size_t i = 0; i < excerpt->count; i++) {
		const struct taken_branch *branch = &excerpt->branches[i];
		if (at && !excerpt->is_filtered && can_fall_through(process, at, branch->from)) {
			put_run(store, process, at, branch->from - at + 1, branch);
		} else {
			if (i)
				put_branch_target(store, process, at);
			put_run(store, process, branch->from, 0, branch);
		}
		at = branch->to;
	}
	if (excerpt->count)
		put_branch_target(store, process, at);
	struct capture_branches record = {
		.time_ns = excerpt->time_ns,
		.task = tasks_thread_id(store->tasks, thread),
		.is_fresh = !excerpt->continues_at,
		.count = excerpt->count,
		.skipped = excerpt->skipped,
		.runs = { (const uint8_t *)store->words.items,
			  store->words.count * sizeof(uint16_t) },
	};
	CAPTURE_WRITE(store->stacks->writer, CAPTURE_BRANCHES, .branches = record);
	store->branches += excerpt->count;
}

void branch_stacks_deinit(struct branch_stacks *store)
{
	run_map_free(&store->runs);
	vector_free(&store->words);
	vector_free(&store->scratch);
}
