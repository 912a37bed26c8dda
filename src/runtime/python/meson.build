sources += files(
  'codes.c',
  'lines.c',
  'merge.c',
  'natives.c',
  'objects.c',
  'python.c',
  'qualify.c',
  'threads.c',
  'versions.c',
)
