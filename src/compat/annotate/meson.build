sources += files(
  'assembly.c',
  'listing.c',
  'objdump.c',
  'opannotate.c',
  'oparchive.c',
  'opgprof.c',
  'sheet.c',
  'source.c',
  'tree.c',
  'warnings.c',
)
