sources += files(
  'fields.c',
  'output.c',
  'text.c',
)
