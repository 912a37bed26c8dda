sources += custom_target(
  input: 'schema.sql',
  output: 'schema.c',
  command: [find_program('../../../scripts/embed'), 'sql_schema', '@INPUT@'],
  capture: true,
)

sources += files(
  'catalog.c',
  'database.c',
  'edges.c',
  'events.c',
  'insert.c',
  'result.c',
  'script.c',
  'sqlite.c',
  'stacks.c',
  'survey.c',
  'tables.c',
)
