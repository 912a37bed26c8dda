unit_tests += {
  'perf_event_spec': files('event_spec.c'),
  'perf_records': files('records.c'),
}
