sources += files(
  'branch_lines.c',
  'figures.c',
  'info.c',
  'report.c',
  'table.c',
)
