sources += files(
  'deferred.c',
  'importer.c',
  'local_files.c',
  'perf_data.c',
  'record_stream.c',
  'survey.c',
  'time_order.c',
  'tracepoints.c',
  'unread.c',
)
