sources += files(
  'count_layout.c',
  'counting.c',
  'cpu.c',
  'event.c',
  'label.c',
  'measuring.c',
  'ocount.c',
  'operf.c',
  'ophelp.c',
  'sampling.c',
  'table.c',
)
