sources += files(
  'data.c',
  'flame_graph.c',
  'gate_words.c',
  'table.c',
  'words.c',
)
