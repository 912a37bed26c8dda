sources += files(
  'branch_lines.c',
  'count_columns.c',
  'info.c',
  'query.c',
  'report.c',
  'table.c',
)
