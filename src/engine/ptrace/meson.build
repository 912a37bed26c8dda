sources += files(
  'maps_poller.c',
  'syscalls.c',
  'time_account.c',
  'timer.c',
)
