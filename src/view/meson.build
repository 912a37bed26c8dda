sources += files(
  'facts.c',
  'fields.c',
  'folded.c',
  'info.c',
  'output.c',
  'table.c',
  'text.c',
)
