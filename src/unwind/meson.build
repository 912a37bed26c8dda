sources += files(
  'entry.c',
  'expression.c',
  'step.c',
  'table.c',
  'unwind.c',
)
