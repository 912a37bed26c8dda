#include "base/queue.h"

#include "unit.h"

#define SIZE (8 * QUEUE_CHUNK)
#define LARGEST KIB(20)

// Each record is filled with the low byte of its number, which also gives its size.
struct run {
	struct queue queue;
	uint64_t pushed, popped;
	size_t reach; // how far into the queue's memory records have been
};

static size_t size_of(uint64_t number)
{
	return number % 64 < 32 ? KIB(16) - 8 : 1 + number * 7919 % LARGEST;
}

static bool push(struct run *run)
{
	uint8_t bytes[LARGEST];
	memset(bytes, (uint8_t)run->pushed, size_of(run->pushed));
	if (!queue_push(&run->queue, (struct span){ bytes, size_of(run->pushed) }))
		return false;
	queue_publish(&run->queue);
	run->pushed++;
	return true;
}

static void pop(struct run *run)
{
	uint64_t position = run->queue.popped;
	struct span record = queue_read(&run->queue, &position, run->queue.published);
	assert_int_equal(record.size, run->popped < run->pushed ? size_of(run->popped) : 0);
	if (!record.size)
		return;
	assert_int_equal(record.data[0], (uint8_t)run->popped++);
	assert_memory_equal(record.data, record.data + 1, record.size - 1);
	run->reach = MAX(run->reach, (size_t)(record.data + record.size - run->queue.data));
	run->queue.popped = position;
}

TEST(records_come_out_as_they_went_in)
{
	struct run run = { 0 };
	queue_init(&run.queue, SIZE);
	uint64_t seed = 1, refusals = 0;
	for (int round = 0; round < 100; round++) {
		for (uint64_t count = random_below(&seed, 100); count; count--) {
			if (push(&run))
				continue;
			assert_true(queue_used(&run.queue) > SIZE - 2 * QUEUE_CHUNK);
			refusals++;
		}
		for (uint64_t count = random_below(&seed, 100); count; count--)
			pop(&run);
	}
	assert_true(refusals && run.reach <= SIZE);
	queue_deinit(&run.queue);
}

TEST(a_queue_that_is_never_empty_takes_only_its_backlog)
{
	struct run run = { 0 };
	queue_init(&run.queue, SIZE);
	assert_true(push(&run));
	for (int i = 0; i < 1000; i++) {
		assert_true(push(&run));
		pop(&run);
	}
	assert_true(run.reach <= 2 * QUEUE_CHUNK);
	queue_deinit(&run.queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_out_as_they_went_in),
		cmocka_unit_test(a_queue_that_is_never_empty_takes_only_its_backlog),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
