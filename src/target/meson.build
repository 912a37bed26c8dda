sources += files(
  'launch.c',
  'mapped_file.c',
  'memory.c',
  'proc.c',
)
