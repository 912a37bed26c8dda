targets = files('captures.c', 'frames.c', 'jit.c', 'main.c', 'syscalls.c', 'texts.c')
targets += files('go.c')
targets += files('hotspot.c')
targets += files('python.c')
targets += files('v8.c')

# Any other build compiles just the targets, so that they keep up with the code and can be linted.
if not get_option('fuzz')
  static_library('fuzz', targets, dependencies: libsonde)
  subdir_done()
endif

sanitizers = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
instrumented = static_library('instrumented', sources,
  include_directories: '../../src',
  dependencies: libraries,
  c_args: [sanitizers, '-w'],
)
executable('fuzz', targets,
  include_directories: '../../src',
  dependencies: libraries,
  link_with: instrumented,
  c_args: [sanitizers, '-w'],
  link_args: sanitizers,
)
