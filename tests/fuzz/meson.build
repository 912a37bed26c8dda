targets = files('captures.c', 'frames.c', 'main.c', 'syscalls.c', 'texts.c')

# Any other build compiles just the targets, so that they keep up with the code and can be linted.
if not get_option('fuzz')
  static_library('fuzz', targets, dependencies: libsonde)
  subdir_done()
endif

# Compiling is most of a quick run, so this is only what the targets link.
fuzzed = []
foreach layer : ['base', 'arch', 'image', 'unwind', 'capture', 'syscall', 'perfabi', 'engine/import']
  fuzzed += layer_sources[layer]
endforeach
foreach folder, names : {
  'compat/events': 'event table',
  'compat/report': 'smart_names specification',
  'engine/exact': 'filter',
  'engine/perf': 'event probe refusal ring',
  'profile': '''branch_trace branch_walk calls exact_load exact_rows exact_sums filter graph load
    merge name profile resample rows run_pairs samples slices timeline tree walk''',
  'record': '''address_space binary branch_stacks jit namer notes perf_feed places recorder stacks
    tasks trace_backlog''',
  'session': 'settings',
  'target': 'mapped_file memory proc',
  'view': 'advice branch_lines facts fields figures foreign info missed output report table text',
  'view/export': 'callgrind folded lanes speedscope',
}
  foreach name : names.split()
    fuzzed += files('../../src' / folder / name + '.c')
  endforeach
endforeach

sanitizers = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
executable('fuzz', targets, fuzzed,
  include_directories: '../../src',
  dependencies: libraries,
  c_args: [sanitizers, '-ffunction-sections', '-w'],
  link_args: sanitizers,
)
