sources += files(
  'container.c',
  'output.c',
  'reader.c',
  'schema.c',
  'tables.c',
  'writer.c',
)
