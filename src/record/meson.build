sources += files(
  'address_space.c',
  'binary.c',
  'jit.c',
  'namer.c',
  'notes.c',
  'places.c',
  'recorder.c',
  'stacks.c',
  'tasks.c',
)
