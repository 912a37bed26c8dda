sources += files(
  'calls.c',
  'filter.c',
  'load.c',
  'merge.c',
  'name.c',
  'profile.c',
  'rows.c',
  'tree.c',
)
