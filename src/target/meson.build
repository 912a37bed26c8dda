sources += files(
  'attach.c',
  'call_filter.c',
  'launch.c',
  'mapped_file.c',
  'memory.c',
  'meter.c',
  'proc.c',
  'repair.c',
  'steer.c',
  'tracee.c',
  'tracee_call.c',
  'tracer.c',
)
