sources += files(
  'address_space.c',
  'binary.c',
  'call_filter.c',
  'jit.c',
  'namer.c',
  'notes.c',
  'places.c',
  'recorder.c',
  'stacks.c',
  'syscalls.c',
  'tasks.c',
)
