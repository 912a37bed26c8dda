sources += files(
  'alloc.c',
  'buffer.c',
  'carried.c',
  'error.c',
  'escape.c',
  'file.c',
  'moment.c',
  'nearest.c',
  'parallel.c',
  'punctual.c',
  'string_set.c',
)
