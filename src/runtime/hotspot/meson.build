sources += files(
  'blobs.c',
  'cpus.c',
  'emulator.c',
  'hotspot.c',
  'markers.c',
  'methods.c',
  'reuse.c',
  'scopes.c',
  'sites.c',
  'tables.c',
  'transitions.c',
  'walk.c',
)
