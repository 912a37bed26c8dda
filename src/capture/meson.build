sources += files(
  'archive.c',
  'branches.c',
  'container.c',
  'footprint.c',
  'output.c',
  'reader.c',
  'schema.c',
  'tables.c',
  'writer.c',
)
