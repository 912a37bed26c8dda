#include "engine/exact/translator/target_code.h"

#include <linux/rseq.h>

#include "target/procfs/memory.h"

// Up to this many instructions, a block duplicates the code of other blocks, since falling through
// into another block costs a word in the log.
#define MOST_DUPLICATED 24
#define LONGEST_RSEQ KIB(4)

void target_code_deinit(struct target_code *source)
{
	vector_free(&source->ranges);
	vector_free(&source->rseqs);
}

// An instruction can straddle two mappings, so neighbours become one range.
static void add_range(void *context, const struct target_mapping *mapping)
{
	struct target_code *source = context;
	if (!mapping->executable)
		return;
	if (!source->ranges.count || vector_last(&source->ranges)->end != mapping->start)
		vector_push(&source->ranges, (struct code_range){ mapping->start });
	vector_last(&source->ranges)->end = mapping->start + mapping->size;
	vector_last(&source->ranges)->is_volatile |= mapping->writable || mapping->shared;
}

void target_code_refresh(struct target_code *source, const struct task *task)
{
	source->in_window.bytes.size = 0;
	if (source->ranges_are_current)
		return;
	source->ranges.count = 0;
	source->ranges_are_current = proc_each_mapping(task->tracee->tid, add_range, source);
	vector_for_each(range, &source->ranges)
		range->is_volatile |= task->space->writes_through_proc;
	task_read_mappings(task);
}

static const struct code_range *range_at(const struct target_code *source, uint64_t address)
{
	const struct code_range *ranges = source->ranges.items;
	size_t after = partition_point(i, source->ranges.count, ranges[i].start <= address);
	return after && address < ranges[after - 1].end ? &ranges[after - 1] : NULL;
}

static struct code code_at(struct target_code *source, pid_t tid, uint64_t address,
			   const struct code_range *range)
{
	struct code *window = &source->in_window;
	uint64_t end = window->address + window->bytes.size;
	uint64_t needed =
		MIN(address + BLOCK_MAX_INSTRUCTIONS * LONGEST_INSTRUCTION / 2, range->end);
	if (address < window->address || needed > end) {
		size_t size = MIN(sizeof(source->window), range->end - address);
		*window = (struct code){
			{ source->window, target_read(tid, address, source->window, size) }, address
		};
	}
	return *window;
}

const struct rseq_section *target_code_rseq_at(const struct target_code *source, uint64_t address)
{
	vector_for_each(rseq, &source->rseqs) {
		if (address >= rseq->start && address < rseq->end)
			return rseq;
	}
	return NULL;
}

// A program need not list its restartable sequences anywhere. But just before each one, it takes
// the address of a descriptor that points back to the code, and this recognises that.
static void look_for_rseq(struct target_code *source, pid_t tid, uint64_t pc, uint64_t address)
{
	struct rseq_cs found;
	if (address % sizeof(found) || address < KIB(64) || address >> 47 ||
	    target_read(tid, address, &found, sizeof(found)) < sizeof(found))
		return;
	if (!found.version && found.flags < 8 && found.start_ip - pc - 1 < 256 &&
	    found.post_commit_offset - 1 < LONGEST_RSEQ && range_at(source, found.abort_ip) &&
	    !target_code_rseq_at(source, found.start_ip))
		vector_push(&source->rseqs,
			    (struct rseq_section){ found.start_ip,
						   found.start_ip + found.post_commit_offset,
						   found.abort_ip });
}

static bool ends_block(const struct target_code *source, uint64_t start, uint64_t pc)
{
	return source->rseqs.count &&
	       target_code_rseq_at(source, start) != target_code_rseq_at(source, pc);
}

static bool is_vsyscall(uint64_t address)
{
	uint64_t page = arch_native()->vsyscall_page;
	return page && address >= page;
}

void target_code_read_block(struct target_code *source, pid_t tid, uint64_t address,
			    bool (*is_boundary)(void *context, uint64_t address), void *context,
			    struct decoded_block *ret)
{
	const struct code_range *range = range_at(source, address);
	ret->count = 0;
	ret->refusal = NULL;
	if (!range)
		return;
	struct code code = code_at(source, tid, address, range);
	uint64_t pc = address;
	ret->is_volatile = range->is_volatile;
	while (ret->count < BLOCK_MAX_INSTRUCTIONS && !ends_block(source, address, pc) &&
	       (ret->count < MOST_DUPLICATED || !is_boundary(context, pc))) {
		struct decoded *in = &ret->instructions[ret->count];
		if (!arch_native()->translator->decode(code, pc, range->is_volatile, in)) {
			size_t left = code.address + code.bytes.size - pc;
			ret->refusal = left >= LONGEST_INSTRUCTION ?
					       "an instruction that sonde does not know" :
				       is_vsyscall(address) ? "a call through the vsyscall page" :
				       !left		    ? "code that cannot be read" :
							      NULL;
			break;
		}
		if ((ret->refusal = in->transfer.refusal))
			break;
		look_for_rseq(source, tid, pc, in->constant);
		pc += in->transfer.length;
		ret->count++;
		if (in->transfer.kind != TRANSFER_PLAIN &&
		    in->transfer.kind != TRANSFER_CONDITIONAL)
			break;
	}
	ret->bytes = (struct span){ code.bytes.data + (address - code.address), pc - address };
	ret->rseq = target_code_rseq_at(source, address);
}

bool target_code_invalidate(struct target_code *source, uint64_t start, uint64_t end,
			    bool may_add_code)
{
	bool had_code = false;
	vector_for_each(range, &source->ranges)
		had_code |= range->start < end && start < range->end;
	source->ranges_are_current &= !had_code && !may_add_code;
	vector_keep_if(rseq, &source->rseqs, rseq->start < start || rseq->start >= end);
	return had_code;
}
