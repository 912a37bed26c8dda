embedded += {'sql_schema': files('schema.sql')}

sources += files(
  'catalog.c',
  'database.c',
  'events.c',
  'insert.c',
  'needed_tables.c',
  'result.c',
  'script.c',
  'stacks.c',
  'tables.c',
)
