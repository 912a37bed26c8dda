sources += files(
  'assembly.c',
  'listing.c',
  'objdump.c',
  'opannotate.c',
  'oparchive.c',
  'opgprof.c',
  'sheet.c',
  'slice_copy.c',
  'source.c',
  'tree.c',
  'warnings.c',
)
