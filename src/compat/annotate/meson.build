sources += files(
  'annotation.c',
  'archive_dir.c',
  'assembly.c',
  'listing.c',
  'objdump.c',
  'opannotate.c',
  'oparchive.c',
  'opgprof.c',
  'slice_copy.c',
  'source.c',
  'warnings.c',
)
