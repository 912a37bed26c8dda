#include "base/input_budget.h"

#include <inttypes.h>

#define BASE_BUDGET MIB(128)
#define BUDGET_PER_BYTE 256

bool input_is_trusted(void)
{
	return string_equal(getenv("SONDE_TRUST_INPUT") ?: "", "1");
}

uint64_t input_budget_default(uint64_t size)
{
	return BASE_BUDGET + BUDGET_PER_BYTE * size;
}

uint64_t input_budget_for(uint64_t size)
{
	return input_is_trusted() ? UINT64_MAX : input_budget_default(size);
}

uint64_t input_budget_min_size(uint64_t memory)
{
	return (memory - MIN(memory, BASE_BUDGET) + BUDGET_PER_BYTE - 1) / BUDGET_PER_BYTE;
}

struct error *input_budget_error(const char *name, uint64_t budget)
{
	return error_create(EFBIG, "if you trust the file, set SONDE_TRUST_INPUT=1",
			    "%s unpacks to more than the %" PRIu64 " MiB that its size allows",
			    name, budget / MIB(1));
}
