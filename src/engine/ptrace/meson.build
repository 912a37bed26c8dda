sources += files(
  'code_check.c',
  'syscalls.c',
  'timer.c',
  'timesheet.c',
)
