sources += files(
  'container.c',
  'output.c',
  'reader.c',
  'schema.c',
  'writer.c',
)
