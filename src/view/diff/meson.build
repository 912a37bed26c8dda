sources += files(
  'data.c',
  'describe.c',
  'flame_graph.c',
  'gate_reasons.c',
  'table.c',
)
