embedded += {'sql_schema': files('schema.sql')}

sources += files(
  'catalog.c',
  'database.c',
  'edges.c',
  'events.c',
  'insert.c',
  'result.c',
  'script.c',
  'stacks.c',
  'survey.c',
  'tables.c',
  'used.c',
)
