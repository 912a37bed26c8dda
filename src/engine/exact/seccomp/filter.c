// A filter only jumps forwards, so one pass finds every instruction that a call can reach.
#include "engine/exact/seccomp/filter.h"

#include <linux/seccomp.h>

#include "base/alloc.h"

// The accumulator before an instruction, merged over all paths that lead there.
struct accumulator {
	bool is_reached, is_known;
	uint32_t number;
};

static const struct accumulator unknown = { .is_reached = true };

static struct accumulator known(uint32_t number)
{
	return (struct accumulator){ true, true, number };
}

static bool is_harmless(struct accumulator verdict)
{
	uint32_t action = verdict.number & SECCOMP_RET_ACTION_FULL;
	// We do not ask for seccomp stops, so SECCOMP_RET_TRACE gives ENOSYS.
	return verdict.is_known &&
	       (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
		action == SECCOMP_RET_TRACE ||
		(action == SECCOMP_RET_ERRNO && verdict.number & SECCOMP_RET_DATA));
}

static struct accumulator value_after(const struct sock_filter *in, struct accumulator before,
				      uint32_t abi, uint32_t number)
{
	switch (in->code) {
	case BPF_LD | BPF_W | BPF_ABS:
		return in->k == offsetof(struct seccomp_data, nr)   ? known(number) :
		       in->k == offsetof(struct seccomp_data, arch) ? known(abi) :
								      unknown;
	case BPF_LD | BPF_IMM:
		return known(in->k);
	case BPF_ALU | BPF_AND | BPF_K:
		return before.is_known ? known(before.number & in->k) : unknown;
	case BPF_MISC | BPF_TXA:
		return unknown;
	default:
		return BPF_CLASS(in->code) == BPF_LD || BPF_CLASS(in->code) == BPF_ALU ? unknown :
											 before;
	}
}

static bool may_branch(const struct sock_filter *jump, struct accumulator value, bool outcome)
{
	if (!value.is_known || BPF_SRC(jump->code) != BPF_K)
		return true;
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return outcome == (value.number == jump->k);
	case BPF_JGT:
		return outcome == (value.number > jump->k);
	case BPF_JGE:
		return outcome == (value.number >= jump->k);
	default:
		return outcome == !!(value.number & jump->k);
	}
}

// `values` has an extra element at index `count`, for paths that run off the program's end.
static void reach(struct accumulator *values, size_t count, uint64_t index,
		  struct accumulator value)
{
	struct accumulator *there = &values[MIN(index, count)];
	bool agrees = there->is_known && value.is_known && there->number == value.number;
	*there = !there->is_reached || agrees ? value : unknown;
}

bool filter_tolerates(const struct sock_filter *code, size_t count, uint32_t abi, uint32_t number)
{
	AUTO_FREE struct accumulator *values = xcalloc(count + 1, sizeof(*values));
	values[0] = known(0);
	for (size_t i = 0; i < count; i++) {
		const struct sock_filter *in = &code[i];
		struct accumulator value = values[i];
		if (!value.is_reached)
			continue;
		if (BPF_CLASS(in->code) == BPF_RET) {
			if (!is_harmless(BPF_RVAL(in->code) == BPF_K ? known(in->k) : value))
				return false;
		} else if (BPF_CLASS(in->code) != BPF_JMP) {
			reach(values, count, i + 1, value_after(in, value, abi, number));
		} else if (BPF_OP(in->code) == BPF_JA) {
			reach(values, count, i + 1 + in->k, value);
		} else {
			if (may_branch(in, value, true))
				reach(values, count, i + 1 + in->jt, value);
			if (may_branch(in, value, false))
				reach(values, count, i + 1 + in->jf, value);
		}
	}
	return !values[count].is_reached;
}
