sources += files(
  'entry.c',
  'expression.c',
  'go_frames.c',
  'step.c',
  'table.c',
  'unwind.c',
)
