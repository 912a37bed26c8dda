sources += files(
  'cli.c',
  'export.c',
  'info.c',
  'options.c',
  'reading.c',
  'report.c',
)
