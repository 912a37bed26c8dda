sources += files(
  'syscalls.c',
  'watch.c',
)
