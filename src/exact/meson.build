sources += files(
  'runs.c',
  'count/counter.c',
  'count/fast_path.c',
  'count/shadow_stack.c',
  'count/tally.c',
  'log/branch_log.c',
)
