sources += files(
  'blobs.c',
  'emulator.c',
  'hotspot.c',
  'markers.c',
  'methods.c',
  'scopes.c',
  'sites.c',
  'tables.c',
  'transitions.c',
  'walk.c',
)
