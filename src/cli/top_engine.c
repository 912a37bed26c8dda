#include "cli/top_engine.h"

#include <poll.h>

#include "capture/account.h"

#define IDLE_MS 20

static void copy_state(struct top_engine *top)
{
	const struct engine_ops *ops = top->engine.ops;
	top->engine = top->current ? *top->current : (struct engine){ 0 };
	top->engine.ops = ops;
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct top_engine *top = (struct top_engine *)engine;
	if (!top->current)
		return poll(&(struct pollfd){ wake_fd, POLLIN }, 1, IDLE_MS) > 0;
	bool is_woken = top->current->ops->pump(top->current, wake_fd);
	copy_state(top);
	return is_woken;
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct top_engine *top = (struct top_engine *)engine;
	if (top->current)
		top->current->ops->stop(top->current, end);
	struct capture_end sum = top->earlier;
	capture_end_add(&sum, &(struct capture){ .end = *end });
	sum.duration_ns = end->duration_ns;
	sum.exit_status = end->exit_status;
	sum.ending = end->ending;
	sum.unseen_cause = end->unseen_cause;
	*end = sum;
}

static void destroy(struct engine *engine)
{
	engine_destroy(((struct top_engine *)engine)->current);
	free(engine);
}

static void rest(struct engine *engine)
{
	struct engine *current = ((struct top_engine *)engine)->current;
	if (current && current->ops->rest)
		current->ops->rest(current);
}

struct top_engine *top_engine_create(struct engine *first)
{
	static const struct engine_ops ops = { pump, stop, destroy, rest };
	struct top_engine *top = xcalloc(1, sizeof(*top));
	top->engine.ops = &ops;
	top_engine_adopt(top, first);
	return top;
}

void top_engine_retire(struct top_engine *top, uint64_t duration_ns)
{
	struct capture_end end = { .duration_ns = duration_ns, .ending = CAPTURE_ENDING_OUTLIVED };
	stop(&top->engine, &end);
	top->earlier = end;
	engine_destroy(TAKE(top->current));
	copy_state(top);
}

void top_engine_adopt(struct top_engine *top, struct engine *next)
{
	top->current = next;
	copy_state(top);
}
