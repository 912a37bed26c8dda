sources += files(
  'runs.c',
  'count/call_counter.c',
  'count/call_loop.c',
  'count/call_stack.c',
  'count/call_tally.c',
  'count/run_function.c',
  'log/branch_log.c',
)
