sources += files(
  'deferred.c',
  'first_pass.c',
  'importer.c',
  'local_files.c',
  'perf_data.c',
  'record_stream.c',
  'time_order.c',
  'unread.c',
)
