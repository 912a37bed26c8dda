#include "engine/bpf/pause.h"

void pause_thread(struct pause *pause, pid_t tid)
{
	pause->is_on = true;
	if (!pause->tracer)
		pause->tracer = tracer_create(
			(struct tracer_options){ .launch = pause->launch, .is_brief = true });
	if (tracer_find(pause->tracer, tid) || id_map_get(&pause->tried, tid))
		return;
	struct tracee *tracee;
	AUTO(error_cleanup) struct error *err = tracer_attach(pause->tracer, tid, &tracee);
	if (err)
		id_map_put(&pause->tried, tid);
	else
		tracee_interrupt(tracee);
}

void pause_end(struct pause *pause)
{
	if (!pause->is_on)
		return;
	pause->is_on = false;
	id_map_free(&pause->tried);
	size_t cursor = 0;
	for (struct tracee *tracee; (tracee = tracer_each(pause->tracer, &cursor));)
		tracee_detach(tracee);
}

// Reaping the command was the tracer's job, so the main loop may have passed over its SIGCHLD.
static void drop_tracer(struct pause *pause)
{
	tracer_destroy(TAKE(pause->tracer));
	kill(getpid(), SIGCHLD);
}

// A thread that is being let go reports no more stops.
void pause_tend(struct pause *pause)
{
	if (!pause->tracer)
		return;
	for (const struct stop *stop; (stop = tracer_next(pause->tracer));) {
		if (stop->tracee->is_stopped)
			tracee_hold(stop->tracee);
	}
	if (!pause->is_on && !tracer_count(pause->tracer))
		drop_tracer(pause);
}

void pause_deinit(struct pause *pause)
{
	if (pause->tracer)
		drop_tracer(pause);
	id_map_free(&pause->tried);
}
