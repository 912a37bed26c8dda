sources += files(
  'opcontrol.c',
  'opcontrol_options.c',
  'oprof_start.c',
  'panel.c',
  'profiler.c',
  'settings.c',
  'status.c',
)
