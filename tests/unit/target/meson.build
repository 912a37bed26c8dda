unit_tests += {'tracer': files('tracer.c'), 'warmer': files('warmer.c')}
