sources += files(
  'alloc.c',
  'buffer.c',
  'error.c',
  'escape.c',
  'file.c',
  'nearest.c',
  'string_set.c',
)
