sources += files(
  'data.c',
  'gate_words.c',
  'graph.c',
  'listing.c',
  'words.c',
)
