sources += files(
  'advice.c',
  'facts.c',
  'fields.c',
  'folded.c',
  'info.c',
  'output.c',
  'report.c',
  'table.c',
  'text.c',
)
