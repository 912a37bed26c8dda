sources += files(
  'cli.c',
  'export.c',
  'info.c',
  'options.c',
  'reading.c',
  'record.c',
  'report.c',
  'signals.c',
  'status.c',
)
