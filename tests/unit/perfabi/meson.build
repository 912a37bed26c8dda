unit_tests += {
  'branch_filter': files('branch_filter.c'),
  'perf_event_spec': files('event_spec.c'),
  'perf_records': files('records.c'),
}
