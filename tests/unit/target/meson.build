unit_tests += {'tracer': files('tracer.c'), 'idle_poll': files('idle_poll.c')}
