sources += files(
  'json.c',
  'stack.c',
  'summary.c',
  'text.c',
  'trace.c',
)
