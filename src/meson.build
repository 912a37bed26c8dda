# Each layer adds its files to `sources`. The program and the unit tests link the same library.
sources = []
# Files that become arrays of these names.
embedded = {}
foreach layer : [
  'base',
  'arch',
  'image',
  'unwind',
  'capture',
  'syscall',
  'target',
  'perfabi',
  'runtime',
  'bpf',
  'record',
  'exact',
  'engine/bpf',
  'engine/exact',
  'engine/import',
  'engine/perf',
  'engine/ptrace',
  'session',
  'run',
  'daemon',
  'profile',
  'view',
  'top',
  'cli',
  'compat',
  'compat/report',
  'compat/annotate',
  'compat/events',
  'compat/control',
]
  subdir(layer)
endforeach

foreach name, file : embedded
  sources += custom_target(
    input: file,
    output: name + '.c',
    command: [find_program('../scripts/embed'), name, '@INPUT@'],
    capture: true,
  )
endforeach

libsonde = declare_dependency(
  link_with: static_library('sonde', sources, dependencies: libraries),
  include_directories: '.',
  dependencies: libraries,
)
