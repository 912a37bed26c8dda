unit_tests += {'address_space': files('address_space.c')}
unit_tests += {'record_syscalls': files('syscalls.c')}
unit_tests += {'record_runtime': files('runtime.c')}
unit_tests += {'record_stack_tree': files('stack_tree.c')}
unit_tests += {'record_stack_queue': files('stack_queue.c')}
unit_tests += {'record_jit_evidence': files('jit_evidence.c')}
unit_tests += {'record_v8_return_site': files('v8_return_site.c')}
unit_tests += {'record_v8_scripts': files('v8_scripts.c')}
