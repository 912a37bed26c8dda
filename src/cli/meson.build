sources += files(
  'cli.c',
  'options.c',
)
