sources += files(
  'cfi.c',
  'entry.c',
  'expression.c',
  'step.c',
  'table.c',
  'unwind.c',
)
