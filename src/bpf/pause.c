#include "bpf/pause.h"

void pause_thread(struct thread_pause *pause, pid_t tid)
{
	pause->is_active = true;
	if (!pause->tracer)
		pause->tracer = tracer_create(
			(struct tracer_options){ .launch = pause->launch, .is_brief = true });
	if (tracer_find(pause->tracer, tid) || id_map_get(&pause->refused, tid))
		return;
	struct tracee *tracee;
	AUTO(error_cleanup) struct error *err = tracer_attach(pause->tracer, tid, &tracee);
	if (err)
		id_map_put(&pause->refused, tid);
	else
		tracee_interrupt(tracee);
}

void pause_end(struct thread_pause *pause)
{
	if (!pause->is_active)
		return;
	pause->is_active = false;
	id_map_free(&pause->refused);
	size_t cursor = 0;
	for (struct tracee *tracee; (tracee = tracer_each(pause->tracer, &cursor));)
		tracee_detach(tracee);
}

// While the tracer exists it reaps the command, so the main loop may have ignored a SIGCHLD.
static void destroy_tracer(struct thread_pause *pause)
{
	tracer_destroy(TAKE(pause->tracer));
	kill(getpid(), SIGCHLD);
}

// A thread that is being detached reports no more stops.
void pause_poll(struct thread_pause *pause)
{
	if (!pause->tracer)
		return;
	for (const struct stop *stop; (stop = tracer_next(pause->tracer));) {
		if (stop->tracee->is_stopped)
			tracee_hold(stop->tracee);
	}
	if (!pause->is_active && !tracer_count(pause->tracer))
		destroy_tracer(pause);
}

void pause_deinit(struct thread_pause *pause)
{
	if (pause->tracer)
		destroy_tracer(pause);
	id_map_free(&pause->refused);
}
