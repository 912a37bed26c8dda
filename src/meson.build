# Each layer adds its files to `sources`. The program and the unit tests link the same library.
sources = []
foreach layer : [
  'base',
  'arch',
  'image',
  'unwind',
  'capture',
  'target',
  'perfabi',
  'record',
  'engine/perf',
  'profile',
  'view',
  'cli',
]
  subdir(layer)
endforeach

libsonde = declare_dependency(
  link_with: static_library('sonde', sources, dependencies: libraries),
  include_directories: '.',
  dependencies: libraries,
)
