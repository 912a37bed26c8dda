sources += files(
  'filter.c',
  'load.c',
  'merge.c',
  'name.c',
  'profile.c',
  'rows.c',
  'tree.c',
)
