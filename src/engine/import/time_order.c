#include "engine/import/time_order.h"

// Limits memory for files that mark no rounds: beyond it, the oldest records are delivered early.
#define MAX_HELD MIB(512)

static int compare_held(const void *left, const void *right)
{
	const struct ordered_record *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->offset, b->offset);
}

// Delivers the records up to `limit_ns`, and beyond it until at most `most_kept` bytes are left.
static void release(struct time_order *order, uint64_t limit_ns, size_t max_kept)
{
	struct buffer rest = order->spare;
	size_t kept = 0, left = order->bytes.size;
	rest.size = 0;
	vector_sort(&order->held, compare_held);
	vector_for_each(held, &order->held) {
		struct span record = { (uint8_t *)order->bytes.data + held->offset, held->size };
		if (held->time_ns <= limit_ns || left > max_kept) {
			order->deliver(order->context, record);
			left -= record.size;
			continue;
		}
		order->held.items[kept++] =
			(struct ordered_record){ held->time_ns, rest.size, record.size };
		buffer_put(&rest, record.data, record.size);
	}
	order->held.count = kept;
	order->spare = order->bytes;
	order->bytes = rest;
}

void time_order_add(struct time_order *order, uint64_t time_ns, struct span record)
{
	vector_push(&order->held,
		    (struct ordered_record){ time_ns, order->bytes.size, record.size });
	buffer_put(&order->bytes, record.data, record.size);
	order->newest_ns = MAX(order->newest_ns, time_ns);
	size_t limit = MIN(MAX_HELD, order->budget / 2);
	if (order->bytes.size > limit)
		release(order, 0, limit / 2);
}

void time_order_end_round(struct time_order *order)
{
	release(order, order->safe_ns, SIZE_MAX);
	order->safe_ns = order->newest_ns;
}

void time_order_finish(struct time_order *order)
{
	release(order, UINT64_MAX, 0);
}

void time_order_deinit(struct time_order *order)
{
	buffer_free(&order->bytes);
	buffer_free(&order->spare);
	vector_free(&order->held);
}
