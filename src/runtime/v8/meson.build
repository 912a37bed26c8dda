sources += files(
  'builtins.c',
  'codes.c',
  'deopt_points.c',
  'functions.c',
  'heap.c',
  'layout.c',
  'return_site.c',
  'scripts.c',
  'symbols.c',
  'tables.c',
  'v8.c',
  'walk.c',
)
