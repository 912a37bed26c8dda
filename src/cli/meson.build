sources += files(
  'cli.c',
  'export.c',
  'info.c',
  'options.c',
  'reading.c',
  'record.c',
  'report.c',
  'run.c',
  'scope_options.c',
  'signals.c',
  'status.c',
)
