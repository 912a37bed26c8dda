sources += files(
  'bolt.c',
  'brstack.c',
  'callgrind.c',
  'firefox.c',
  'folded.c',
  'format.c',
  'gmon.c',
  'perf_script.c',
  'perfetto.c',
  'pprof.c',
  'speedscope.c',
  'sysprof.c',
)
