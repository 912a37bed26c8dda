sources += files(
  'archive.c',
  'branches.c',
  'container.c',
  'output.c',
  'reader.c',
  'schema.c',
  'tables.c',
  'writer.c',
)
