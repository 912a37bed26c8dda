sources += files(
  'account.c',
  'archive.c',
  'branches.c',
  'container.c',
  'footprint.c',
  'output.c',
  'pair_estimate.c',
  'reader.c',
  'schema.c',
  'subset.c',
  'tables.c',
  'writer.c',
)
