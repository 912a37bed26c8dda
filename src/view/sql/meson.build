sources += files(
  'sqlite.c',
)
