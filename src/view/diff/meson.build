sources += files(
  'data.c',
  'graph.c',
  'listing.c',
  'words.c',
)
