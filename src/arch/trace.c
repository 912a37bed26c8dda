#include "arch/trace.h"

#define MAX_STEPS 100000
#define MAX_BLOCKS 8192
#define MAX_PADDING 64 // bytes

enum edge {
	EDGE_JUMP,
	EDGE_CALL
};

void trace_deinit(struct flow_trace *trace)
{
	vector_free(&trace->blocks);
	id_map_free(&trace->block_ids);
	id_map_free(&trace->dead_ends);
	vector_free(&trace->queue);
	vector_free(&trace->queue_after_calls);
	vector_free(&trace->starts);
	id_map_free(&trace->gaps);
}

static bool decode(struct flow_trace *trace, uint64_t address, struct instruction *ret)
{
	trace->exhausted |= ++trace->steps > MAX_STEPS;
	*ret = (struct instruction){ 0 };
	return !trace->exhausted && trace->decoder->decode(trace->code, address, ret);
}

static uint64_t skip_padding(struct flow_trace *trace, uint64_t start)
{
	struct instruction instruction;
	uint64_t address = start;
	while (address - start < MAX_PADDING && !id_map_get(&trace->block_ids, address) &&
	       decode(trace, address, &instruction) && instruction.flow == FLOW_PADDING)
		address += instruction.size;
	return address;
}

static void observe(struct flow_trace *trace, const struct abstract_cpu *machine)
{
	if (trace->reached_pc)
		machine_merge(&trace->at_pc, machine);
	else
		trace->at_pc = *machine;
	trace->reached_pc = true;
}

static bool frames_conflict(const struct arch *arch, const struct abstract_cpu *a,
			    const struct abstract_cpu *b)
{
	struct value sp = a->registers[arch->sp], other_sp = b->registers[arch->sp];
	struct value fp = a->registers[arch->fp];
	// With a frame pointer, alloca() may move sp on one path only.
	if (value_is_based_on(fp, arch->sp) && value_equal(fp, b->registers[arch->fp]))
		return false;
	return sp.kind == VALUE_REGISTER && value_is_based_on(other_sp, sp.base) &&
	       sp.offset != other_sp.offset;
}

static void follow(struct flow_trace *trace, enum edge edge, uint64_t address,
		   const struct abstract_cpu *machine)
{
	trace->exhausted |= trace->blocks.count == MAX_BLOCKS;
	if (trace->exhausted || !code_contains(trace->code, address) ||
	    (edge == EDGE_CALL && id_map_get(&trace->dead_ends, address)))
		return;

	uint32_t *id = id_map_put(&trace->block_ids, address);
	bool changed = !*id;
	if (changed) {
		vector_push(&trace->blocks, (struct flow_block){ address, *machine });
		*id = trace->blocks.count;
	}
	struct flow_block *block = &trace->blocks.items[*id - 1];
	if ((edge == EDGE_CALL ? block->after_jump : block->after_call) &&
	    frames_conflict(trace->decoder->arch, &block->machine, machine)) {
		id_map_put(&trace->dead_ends, address);
		trace->must_restart |= block->after_call;
		return;
	}
	block->after_call |= edge == EDGE_CALL;
	block->after_jump |= edge == EDGE_JUMP;
	if (!(changed || machine_merge(&block->machine, machine)) || block->queued)
		return;
	block->queued = true;
	if (edge == EDGE_CALL)
		vector_push(&trace->queue_after_calls, *id - 1);
	else
		vector_push(&trace->queue, *id - 1);
}

static bool leaves(const struct flow_trace *trace, const struct instruction *instruction)
{
	return instruction->flow == FLOW_RETURN || instruction->flow == FLOW_COMPUTED_JUMP ||
	       (instruction->flow == FLOW_JUMP && !code_contains(trace->code, instruction->target));
}

// Passes `machine` on from the last instruction of a block.
static void finish_block(struct flow_trace *trace, const struct instruction *last, uint64_t next,
			 const struct abstract_cpu *machine)
{
	if (last->flow == FLOW_CALL) {
		uint64_t return_site = skip_padding(trace, next);
		// A return address has its call's frame, whether or not the call returns.
		if (trace->pc == next || trace->pc - next < return_site - next)
			observe(trace, machine);
		follow(trace, EDGE_CALL, return_site, machine);
	}
	if (last->flow == FLOW_BRANCH || last->flow == FLOW_JUMP)
		follow(trace, EDGE_JUMP, last->target, machine);
	if (last->flow == FLOW_BRANCH)
		follow(trace, EDGE_JUMP, next, machine);
	else if (next <= trace->pc)
		id_map_put(&trace->gaps, next);
}

static void run_block(struct flow_trace *trace, uint32_t index)
{
	struct flow_block *block = &trace->blocks.items[index];
	struct abstract_cpu machine = block->machine;
	block->queued = false;

	struct instruction instruction;
	for (uint64_t address = block->address; decode(trace, address, &instruction);) {
		bool is_exit = leaves(trace, &instruction);
		if (address != block->address &&
		    (is_exit || id_map_get(&trace->block_ids, address)))
			return follow(trace, EDGE_JUMP, address, &machine);
		if (is_exit)
			block->exit = instruction.flow;
		if (address == trace->pc)
			observe(trace, &machine);

		machine_step(&machine, trace->decoder->arch, &instruction);
		address += instruction.size;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_PADDING)
			return finish_block(trace, &instruction, address, &machine);
	}
}

void trace_add_start(struct flow_trace *trace, uint64_t address, const struct abstract_cpu *machine)
{
	vector_push(&trace->starts, (struct flow_block){ address, *machine });
	follow(trace, EDGE_JUMP, address, machine);
}

// Forgets all but the dead ends, since a path that cannot be taken has spread its frame.
static void restart(struct flow_trace *trace)
{
	id_map_free(&trace->block_ids);
	id_map_free(&trace->gaps);
	trace->blocks.count = 0;
	trace->queue.count = trace->queue_after_calls.count = 0;
	trace->reached_pc = trace->must_restart = false;
	vector_for_each(start, &trace->starts)
		follow(trace, EDGE_JUMP, start->address, &start->machine);
}

// Taking the lowest address first lets most paths meet before the code after them is run.
static uint32_t dequeue(struct flow_trace *trace)
{
	uint32_t *lowest = trace->queue.items;
	vector_for_each(index, &trace->queue)
		if (trace->blocks.items[*index].address < trace->blocks.items[*lowest].address)
			lowest = index;
	uint32_t index = *lowest;
	*lowest = trace->queue.items[--trace->queue.count];
	return index;
}

bool trace_advance(struct flow_trace *trace)
{
	vector_for_each(index, &trace->queue_after_calls)
		vector_push(&trace->queue, *index);
	trace->queue_after_calls.count = 0;
	while (trace->queue.count && !trace->exhausted) {
		run_block(trace, dequeue(trace));
		if (trace->must_restart)
			restart(trace);
	}
	return trace->queue_after_calls.count && !trace->exhausted;
}

bool trace_find_gap(struct flow_trace *trace, uint64_t from, uint64_t *ret)
{
	*ret = UINT64_MAX;
	map_for_each(slot, &trace->gaps) {
		uint64_t gap = map_key(&trace->gaps, slot);
		if (gap > *ret)
			continue;
		uint64_t start = skip_padding(trace, gap);
		if (start < from || start > trace->pc || !code_contains(trace->code, start) ||
		    id_map_get(&trace->block_ids, start))
			id_map_remove(&trace->gaps, gap);
		else
			*ret = MIN(*ret, start);
	}
	return *ret != UINT64_MAX && !trace->exhausted;
}
