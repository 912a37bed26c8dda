#include "image/range_index.h"

#define DIGIT_BITS 8
#define DIGIT_MASK ((1u << DIGIT_BITS) - 1)

static bool holds(const struct index_range *range, uint64_t address)
{
	return address - range->start < range->size;
}

void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint64_t value)
{
	if (size && size <= UINT32_MAX && start + size > start)
		vector_push(&index->ranges, (struct index_range){ start, size, 0, value });
}

// A radix sort: stable, and several times quicker than qsort() on a large symbol table.
static void sort_by_start(struct range_index *index)
{
	struct index_range *from = index->ranges.items;
	size_t count = index->ranges.count;
	uint64_t varying = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= from[i].start ^ from[0].start;
		sorted &= from[i - 1].start <= from[i].start;
	}
	if (sorted)
		return;

	struct index_range *to = xreallocarray(NULL, count, sizeof(*to));
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		size_t places[DIGIT_MASK + 2] = { 0 };
		for (size_t i = 0; i < count; i++)
			places[(from[i].start >> shift & DIGIT_MASK) + 1]++;
		for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[places[from[i].start >> shift & DIGIT_MASK]++] = from[i];
		struct index_range *spare = from;
		from = to;
		to = spare;
	}
	free(to);
	index->ranges.items = from;
	index->ranges.capacity = count;
}

static const struct index_range *first_holding(const struct index_range *range, uint64_t address)
{
	for (; !holds(range, address); range -= range->outer)
		if (!range->outer)
			return NULL;
	return range;
}

void range_index_sort(struct range_index *index)
{
	sort_by_start(index);
	for (size_t i = 0; i < index->ranges.count; i++) {
		struct index_range *range = &index->ranges.items[i];
		const struct index_range *outer = i ? first_holding(range - 1, range->start) : NULL;
		range->outer = outer ? range - outer : 0;
	}
}

void range_index_free(struct range_index *index)
{
	vector_free(&index->ranges);
}

size_t range_index_rank(const struct range_index *index, uint64_t address)
{
	return partition_point(i, index->ranges.count, index->ranges.items[i].start <= address);
}

const struct index_range *range_index_find(const struct range_index *index, uint64_t address)
{
	size_t rank = range_index_rank(index, address);
	return rank ? first_holding(&index->ranges.items[rank - 1], address) : NULL;
}

const struct index_range *range_index_next(const struct index_range *range, uint64_t address)
{
	return range->outer ? first_holding(range - range->outer, address) : NULL;
}
